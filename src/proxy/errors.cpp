#include "proxy/errors.h"

#include <fmt/core.h>

#include <algorithm>

#include "lib/base/clock.h"
#include "lib/base/uuid.h"
#include "lib/json/json_builder.h"
#include "protocol/error_shapes.h"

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

std::string response_failed_event(int status, std::string_view message,
                                  const StreamPosition& position) {
  JsonObjectBuilder error;
  error.set("code", status == 429 ? "rate_limit_exceeded" : "server_error").set("message", message);
  const std::string id =
      position.response_id.empty() ? "resp_" + random_uuid() : std::string(position.response_id);
  JsonObjectBuilder response;
  response.set("id", id).set("object", "response").set("status", "failed").set("error", error);
  response.set("created_at", static_cast<int64_t>(unix_seconds())).set("model", position.model);
  response.set("output", JsonArrayBuilder()).set("tools", JsonArrayBuilder());
  response.set("tool_choice", "auto").set("parallel_tool_calls", true);
  JsonObjectBuilder event;
  event.set("type", "response.failed").set("sequence_number", position.next_event + 1);
  return "event: response.failed\ndata: " + event.set("response", response).take() + "\n\n";
}

std::string failure_events(Api api, int status, std::string_view message,
                           const StreamPosition& position) {
  JsonObjectBuilder event;
  if (api == Api::cohere_chat) {
    event.set("type", "message-end");
    event.set("delta", JsonObjectBuilder().set("error", message).set("finish_reason", "ERROR"));
    return "data: " + event.take() + "\n\n";
  }
  if (api != Api::messages && api != Api::responses) {
    return "data: " + openai_error(status, "engine_error", message).body + "\n\n";
  }
  // Anthropic's clients read the inner object; the Responses event has the fields at the top.
  event.set("type", "error").set("code", "engine_error").set("message", message);
  event.set("param", nullptr);
  event.set("error",
            JsonObjectBuilder().set("type", anthropic_error_type(status)).set("message", message));
  if (api == Api::messages) return "event: error\ndata: " + event.take() + "\n\n";
  // Some clients skip the first of these, and wait for the second.
  return "event: error\ndata: " + event.set("sequence_number", position.next_event).take() +
         "\n\n" + response_failed_event(status, message, position);
}

}  // namespace

http::Response to_response(ApiError error) {
  http::Response response{error.status, std::move(error.body)};
  if (error.retry_after_s > 0) {
    response.headers.add("Retry-After", std::to_string(error.retry_after_s));
  }
  for (const auto& [name, value] : error.headers) response.headers.add(name, value);
  return response;
}

ApiError upgrade_required(std::string_view protocol, std::string_view message) {
  ApiError error = openai_error(426, "invalid_request_error", message);
  error.headers = {{"Upgrade", std::string(protocol)}, {"Connection", "Upgrade"}};
  return error;
}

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

ApiError no_engine_in_subset() {
  return openai_error(503, "engine_unreachable",
                      "No engine for this request is among the endpoints that the gateway allows.");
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

std::string stream_error_event(Api api, std::string_view message, const StreamPosition& position) {
  return failure_events(api, 502, message, position);
}

std::string break_event(Api api, const http::Error& error, const StreamPosition& position) {
  return stream_error_event(api, "The answer is incomplete: " + error.cause + ".", position);
}

std::string refusal_event(Api api, int status, std::string_view body) {
  const auto json = JsonView::parse(body);
  const bool has_own_shape =
      api == Api::messages || api == Api::responses || api == Api::cohere_chat;
  if (json && (*json)["error"].is_object() && !has_own_shape) {
    std::string line(json->root().raw());
    std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    return "data: " + line + "\n\n";
  }
  const std::string message = error_message(body).value_or(
      fmt::format("The reply had status {} and was not a stream.", status));
  return failure_events(api, status < 400 ? 502 : status, message, {});
}

}  // namespace warmroute
