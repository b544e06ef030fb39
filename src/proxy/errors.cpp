#include "proxy/errors.h"

#include <fmt/core.h>

#include <algorithm>

#include "lib/json/json_builder.h"

namespace warmroute {
namespace {

// Enough to recognise a name, whatever the client sent.
std::string_view shown(std::string_view model) { return model.substr(0, 512); }

ApiError shared_cache_leg_error(Stage stage, int status, std::string_view reason) {
  const bool prefill = stage == Stage::prefill;
  JsonObjectBuilder error;
  error.set("message", fmt::format("{} error: {}", prefill ? "Prefiller" : "Decoder", reason));
  error.set("type", prefill ? "prefiller_error" : "decoder_error").set("code", status);
  return {status, JsonObjectBuilder().set("error", error).take()};
}

}  // namespace

ApiError no_such_model(const Snapshot& fleet, const ApiRoute& route, std::string_view model) {
  if (fleet.awaiting_models) return model_unavailable(model);
  if (route.body == BodyKind::multipart) {
    return plain_error(404, fmt::format("No backend for model {}", shown(model)));
  }
  return plain_error(
      404, fmt::format("Model '{}' not found. Available models can be listed at /v1/models.",
                       shown(model)));
}

ApiError model_unavailable(std::string_view model) {
  return plain_error(
      503,
      fmt::format("Model '{}' is temporarily unavailable. Please try again later.", shown(model)));
}

ApiError role_unavailable(Stage stage) {
  return detail_error(503, stage == Stage::prefill
                               ? "PREFILL_SERVICE_UNAVAILABLE: No prefill endpoints discovered"
                               : "DECODE_SERVICE_UNAVAILABLE: No decode endpoints discovered");
}

ApiError transport_error(const ApiRoute& route, const http::Error& error) {
  switch (error.fault) {
    case http::Fault::timed_out:
      return openai_error(504, "engine_timeout",
                          "The engine was silent for too long: " + error.cause + ".");
    case http::Fault::exhausted:
      return openai_error(503, "router_overloaded",
                          "The router cannot open a connection: " + error.cause + ".");
    case http::Fault::cancelled:
      return openai_error(503, "router_stopping", "The router stopped before the engine answered.");
    default:
      break;
  }
  if (route.body == BodyKind::multipart) {
    return plain_error(503, "Failed to connect to backend: " + error.cause);
  }
  if (error.fault == http::Fault::unreachable) {
    return openai_error(503, "engine_unreachable",
                        "No engine could be reached: " + error.cause + ".");
  }
  return openai_error(502, "engine_error", "The engine gave no valid reply: " + error.cause + ".");
}

ApiError provider_error(std::string_view provider, const http::Error& error) {
  return detail_error(
      502, fmt::format("External provider '{}' request failed: {}", provider, error.cause));
}

ApiError leg_transport_error(Stage stage, Handoff handoff, const http::Error& error) {
  if (handoff == Handoff::shared_cache) return shared_cache_leg_error(stage, 500, error.cause);
  return plain_error(503, "HTTP error: " + error.cause);
}

ApiError leg_status_error(Stage stage, Handoff handoff, int status, std::string_view body) {
  if (handoff == Handoff::shared_cache) return shared_cache_leg_error(stage, status, body);
  return plain_error(
      status, fmt::format("{} failed: {}", stage == Stage::prefill ? "Prefill" : "Decode", body));
}

std::string stream_error_event(Api api, std::string_view message) {
  if (api != Api::messages && api != Api::responses) {
    return "data: " + openai_error(502, "engine_error", message).body + "\n\n";
  }
  // Anthropic's clients read the inner object; the Responses event has the fields at the top.
  JsonObjectBuilder event;
  event.set("type", "error")
      .set("code", "engine_error")
      .set("message", message)
      .set("param", nullptr);
  event.set("error", JsonObjectBuilder().set("type", "api_error").set("message", message));
  return "event: error\ndata: " + event.take() + "\n\n";
}

std::string break_event(Api api, const http::Error& error) {
  return stream_error_event(api, "The answer is incomplete: " + error.cause + ".");
}

std::string refusal_event(Api api, int status, std::string_view body) {
  const auto json = JsonView::parse(body);
  const JsonValue root = json ? json->root() : JsonValue();
  const bool has_own_shape = api == Api::messages || api == Api::responses;
  if (root["error"].is_object() && !has_own_shape) {
    std::string line(root.raw());
    std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    return "data: " + line + "\n\n";
  }
  std::string message = fmt::format("The reply had status {} and was not a stream.", status);
  for (JsonValue text :
       {root["detail"], root["message"], root["error"], root["error"]["message"]}) {
    message = text.string().value_or(message);
  }
  if (has_own_shape) return stream_error_event(api, message);
  return "data: " + openai_error(status < 400 ? 502 : status, "engine_error", message).body +
         "\n\n";
}

}  // namespace warmroute
