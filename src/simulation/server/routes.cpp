#include "simulation/server/routes.h"

#include <algorithm>
#include <utility>

#include "lib/base/text.h"
#include "lib/http/exchange.h"
#include "protocol/route.h"
#include "simulation/server/handlers.h"

namespace warmroute::sim {
namespace {

// A route has one of the two handlers. A `*` in its path stands for one segment.
struct EngineRoute {
  constexpr EngineRoute(std::string_view verb, std::string_view pattern, Answer (*handler)(Call&))
      : method(verb), path(pattern), answer(handler) {}
  constexpr EngineRoute(std::string_view verb, std::string_view pattern,
                        Task<Handled<>> (*handler)(Call&))
      : method(verb), path(pattern), run(handler) {}

  std::string_view method;
  std::string_view path;
  Answer (*answer)(Call&) = nullptr;
  Task<Handled<>> (*run)(Call&) = nullptr;
};

// The routes under this prefix are the model's own, and no fault touches them.
constexpr std::string_view kControlPrefix = "/sim/";
// To answer these, vLLM calls its core.
constexpr std::string_view kCorePaths[] = {"/is_sleeping", "/sleep", "/wake_up",
                                           "/reset_prefix_cache"};

constexpr EngineRoute kRoutes[] = {
    {"POST", "/v1/chat/completions", chat},
    {"POST", "/v1/completions", complete},
    {"POST", "/v1/responses", create_response},
    {"POST", "/v1/messages", create_message},
    {"POST", "/v1/messages/count_tokens", count_message_tokens},
    {"POST", "/tokenize", tokenize},
    {"POST", "/detokenize", detokenize},
    {"POST", "/v1/chat/completions/render", render_chat},
    {"POST", "/v1/completions/render", render_completion},
    {"POST", "/v1/messages/render", render_message},
    {"POST", "/v1/responses/render", render_response},
    {"GET", "/v1/responses/*", get_response},
    {"POST", "/v1/responses/*/cancel", cancel_response},
    {"POST", "/v1/embeddings", embed},
    {"POST", "/pooling", pool},
    {"POST", "/classify", classify},
    {"POST", "/score", score},
    {"POST", "/v1/score", score},
    {"POST", "/rerank", rerank},
    {"POST", "/v1/rerank", rerank},
    {"POST", "/v2/rerank", rerank},
    {"POST", "/v1/audio/transcriptions", transcribe},
    {"POST", "/v1/audio/translations", transcribe},
    {"POST", "/v1/audio/speech", speak},
    {"GET", "/v1/audio/voices", list_voices},
    {"POST", "/v1/images/generations", draw},
    {"POST", "/v1/images/edits", draw},
    {"GET", "/health", health},
    {"GET", "/version", show_version},
    {"GET", "/load", show_load},
    {"GET", "/metrics", show_metrics},
    {"GET", "/v1/models", list_models},
    {"POST", "/v1/load_lora_adapter", load_adapter},
    {"POST", "/v1/unload_lora_adapter", unload_adapter},
    {"POST", "/sleep", go_to_sleep},
    {"POST", "/wake_up", wake_up},
    {"GET", "/is_sleeping", is_sleeping},
    {"POST", "/reset_prefix_cache", reset_prefix_cache},
    {"GET", "/kv_event_sources", list_event_sources},
    {"POST", "/sim/faults", add_fault},
    {"DELETE", "/sim/faults", clear_faults},
    {"GET", "/sim/requests", list_requests},
};

bool matches(std::string_view pattern, std::string_view path) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == path;
  if (path.size() <= star || !path.starts_with(pattern.substr(0, star))) return false;
  return path.substr(std::min(path.find('/', star), path.size())) == pattern.substr(star + 1);
}

Handled<const EngineRoute*> route_for(const http::RequestHead& head) {
  bool path_exists = false;
  for (const EngineRoute& route : kRoutes) {
    if (!matches(route.path, head.path)) continue;
    if (route.method == head.method) return &route;
    path_exists = true;
  }
  return fail(path_exists ? detail_error(405, "Method Not Allowed")
                          : detail_error(404, "Not Found"));
}

bool is_authorized(const Call& call) {
  const std::string& key = call.engine.settings.api_key;
  return key.empty() || !call.head.path.starts_with("/v1") ||
         call.head.find("authorization") == "Bearer " + key;
}

// Fills in the call's body and model.
Handled<> parse_body(std::string_view body, Call& call) {
  if (body.empty()) return {};
  const std::string_view content_type = call.head.find("content-type").value_or("");
  std::string model;
  if (starts_with_ignoring_case(content_type, "multipart/")) {
    auto form = parse_form(content_type, body);
    if (!form) return bad_request("The multipart body is malformed.");
    call.form = std::move(*form);
    model = call.form_field("model");
  } else {
    auto json = JsonView::parse(body);
    if (!json) return bad_request("The body must be a JSON object.");
    call.json = std::move(*json);
    model = call.json["model"].string().value_or("");
  }
  if (model.empty()) return {};
  const Model* found = call.engine.find_model(model);
  if (found == nullptr) return not_found("The model `" + model + "` does not exist.");
  call.model = *found;
  return {};
}

// False if a fault has taken the place of the reply.
Task<bool> survive_faults(Call& call) {
  const std::string_view path = call.head.path;
  if (path.starts_with(kControlPrefix)) co_return true;
  const ApiRoute* proxied = find_route(path);
  // A router renders prompts for its own use, which must leave no trace and use up no fault.
  if (proxied != nullptr && proxied->api == Api::render) proxied = nullptr;
  if (proxied != nullptr) {
    call.logged = call.engine.request_log.add(path, call.json["user"].string().value_or(""));
  }
  const bool needs_core = std::ranges::find(kCorePaths, path) != std::end(kCorePaths);
  if (!co_await call.engine.freeze.wait_for(
          needs_core ? Freeze::Extent::core : Freeze::Extent::process,
          call.exchange.cancellation())) {
    co_return false;
  }
  // A router tokenizes behind its client's back, which must not use up a fault meant for a reply.
  const bool uses_model = proxied != nullptr && proxied->api != Api::tokenize;
  std::optional<Fault> fault = call.engine.faults.take(path, uses_model);
  if (!fault) co_return true;
  if (!fault->strikes_in_generation() || proxied == nullptr || !proxied->generates_text) {
    co_return co_await strike(*fault, call.exchange, false);
  }
  call.fault = std::move(fault);
  co_return true;
}

Task<Handled<>> dispatch(Call& call) {
  const http::IoResult<Bytes> body = co_await call.exchange.read_body();
  if (!body) co_return bad_request(body.error().cause);
  if (!is_authorized(call)) co_return fail(plain_error(401, "Unauthorized"));
  const Handled<const EngineRoute*> route = route_for(call.head);
  if (!route) co_return fail(route.error());
  const Handled<> read = parse_body(body->view(), call);
  if (!co_await survive_faults(call)) co_return Handled<>();
  if (!read) co_return read;
  if ((*route)->run != nullptr) co_return co_await (*route)->run(call);

  Answer answer = (*route)->answer(call);
  if (!answer) co_return fail(std::move(answer.error()));
  co_await call.exchange.respond(std::move(*answer));
  co_return Handled<>();
}

}  // namespace

Task<> serve(EngineState& engine, http::Exchange& exchange) {
  Call call{engine, exchange, exchange.head(), engine.models.front()};
  const Handled<> outcome = co_await dispatch(call);
  if (!outcome) co_await exchange.respond({outcome.error().status, outcome.error().body});
}

}  // namespace warmroute::sim
