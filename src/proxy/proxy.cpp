#include "proxy/proxy.h"

#include "base/url.h"
#include "proxy/errors.h"
#include "proxy/owner_search.h"
#include "request/decoding.h"

namespace warmroute {
namespace {

// A larger body would hold up the loop's other requests for more than about 100 µs.
constexpr size_t kMaxBytesViewedOnLoop = 1 << 20;

Call begin_call(http::Exchange& exchange, LoopContext& loop) {
  return {loop, exchange.head(), &exchange, exchange.cancellation(),
          request_id_of(exchange.head())};
}

// False if that engine cannot take the call now.
bool pin(Call& call, std::string_view engine_id) {
  const ModelRoute* route = call.loop.routing()->find(call.model);
  if (route == nullptr) return false;
  for (const Candidate& candidate : *route->pool->candidates) {
    if (candidate.engine->id == engine_id) call.pinned = candidate.engine;
  }
  return call.pinned != nullptr;
}

}  // namespace

Proxy::Proxy(Forwarder& forwarder, Traffic& traffic, WorkerPool& workers, size_t max_body_bytes)
    : forwarder_(forwarder),
      traffic_(traffic),
      workers_(workers),
      max_body_bytes_(max_body_bytes) {}

void Proxy::add_screen(Screen& screen) {
  screens_.push_back(&screen);
  rests_.emplace_back([this, next = screens_.size()](Call& call) { return run_from(next, call); });
}

Task<> Proxy::serve(http::Exchange& exchange, const Route& route, LoopContext& loop) {
  Call call = begin_call(exchange, loop);
  auto body = co_await exchange.read_body();
  if (!body) {
    http::Response refusal = http::refusal_for(body.error());
    co_return co_await refuse(call, {refusal.status, std::move(refusal.body)});
  }
  call.received_at = Clock::now();
  auto request = co_await view(exchange.head(), route, std::make_shared<Bytes>(std::move(*body)));
  if (!request) co_return co_await refuse(call, std::move(request.error()));
  call.request = std::move(*request);
  co_await run(call);
}

Task<> Proxy::serve_stored_response(http::Exchange& exchange, std::string_view response_id,
                                    LoopContext& loop) {
  Call call = begin_call(exchange, loop);
  call.received_at = Clock::now();
  co_await forwarder_.forward_to_owner(call, response_id);
}

Task<Result<Request, ApiError>> Proxy::view(const http::RequestHead& head, const Route& route,
                                            SharedBytes body) {
  const std::optional<std::string_view> encoding = head.find("content-encoding");
  auto read = [&]() -> Result<Request, ApiError> {
    if (encoding) {
      auto decoded = decode_body(*encoding, body->view(), max_body_bytes_);
      if (!decoded) return fail(std::move(decoded.error()));
      body = std::make_shared<Bytes>(std::move(*decoded));
    }
    return Request::read(route, std::move(body), head.find("content-type").value_or(""),
                         head.query);
  };
  if (!encoding && body->size() <= kMaxBytesViewedOnLoop) co_return read();
  if (auto request = co_await workers_.run(read)) co_return std::move(*request);
  co_return fail(openai_error(503, "router_overloaded", "Too many large bodies are waiting."));
}

Task<> Proxy::run(Call& call) {
  const auto& aliases = call.loop.routing()->fleet->aliases;
  auto alias = aliases.find(call.request->model());
  call.model = alias == aliases.end() ? call.request->model() : alias->second;
  return run_from(0, call);
}

Task<> Proxy::run_from(size_t screen, Call& call) {
  if (screen < screens_.size()) return screens_[screen]->handle(call, rests_[screen]);
  return forward(call);
}

Task<> Proxy::forward(Call& call) {
  const ModelRoute* route = call.loop.routing()->find(call.model);
  if (route == nullptr) {
    traffic_.count_unknown_model(call.model);
    co_return co_await refuse(call, call.loop.routing()->fleet->awaiting_models
                                        ? model_unavailable(call.model)
                                        : model_not_found(call.request->route(), call.model));
  }
  // A screen may send one call this way more than once.
  if (!call.model_traffic) route->traffic->incoming.add();
  call.model_traffic = route->traffic;

  if (std::string id = query_parameter(call.head.query, "id").value_or(""); !id.empty()) {
    if (!pin(call, id)) co_return co_await refuse(call, model_unavailable(call.model));
  } else if (call.request->route().api == Api::responses) {
    // If the owner is gone, any engine can say that the response is.
    if (auto previous = call.request->string_field("previous_response_id")) {
      pin(call, co_await find_owner(forwarder_.response_owners(), *previous, call));
    }
  }
  co_await forwarder_.forward(call);
}

}  // namespace warmroute
