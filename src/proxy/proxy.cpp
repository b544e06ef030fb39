#include "proxy/proxy.h"

#include "fleet/aliases.h"
#include "lib/base/url.h"
#include "proxy/errors.h"
#include "proxy/intake.h"

namespace warmroute {
namespace {

Call begin_call(Incoming& incoming) {
  http::Exchange& exchange = incoming.exchange;
  return {.loop = incoming.loop,
          .head = exchange.head(),
          .out = &exchange,
          .cancellation = exchange.cancellation(),
          .id = request_id_of(exchange.head()),
          .key = std::move(incoming.key),
          .peer_address = exchange.peer_address()};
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

Proxy::Proxy(Forwarder& forwarder, Traffic& traffic, WorkerPool& workers,
             const http::ServerLimits& limits)
    : forwarder_(forwarder), traffic_(traffic), workers_(workers), limits_(limits) {}

void Proxy::add_filter(Filter& filter) {
  filters_.push_back(&filter);
  rests_.emplace_back([this, next = filters_.size()](Call& call) { return run_from(next, call); });
}

void Proxy::set_witness(Filter& filter) {
  add_filter(filter);
  witness_ = &filter;
}

void Proxy::add_outside_alias(std::string alias, std::string model) {
  outside_aliases_.emplace(std::move(alias), std::move(model));
}

Task<> Proxy::serve(Incoming incoming, const ApiRoute& route) {
  Call call = begin_call(incoming);
  auto body = co_await incoming.exchange.read_body();
  call.received_at = Clock::now();
  if (!body) co_return co_await refuse_body(call, unreadable(body.error()));
  auto request =
      co_await view_request(incoming.exchange, route, std::move(*body), limits_, workers_);
  if (!request) co_return co_await refuse_body(call, std::move(request.error()));
  call.request = std::move(*request);
  co_await run(call);
}

Task<> Proxy::serve_stored_response(Incoming incoming) {
  Call call = begin_call(incoming);
  call.received_at = Clock::now();
  co_await past_witness(
      call, [&](Call& same) { return forwarder_.forward_to_owner(same, incoming.parameter); });
}

Task<> Proxy::refuse_body(Call& call, ApiError error) {
  co_await past_witness(call, [&](Call& same) { return refuse(same, std::move(error)); });
}

Task<> Proxy::past_witness(Call& call, const Filter::Rest& rest) {
  return witness_ != nullptr ? witness_->handle(call, rest) : rest(call);
}

Task<> Proxy::run(Call& call) {
  call.model = resolve_alias(*call.loop.routing()->fleet, call.request->model());
  if (auto outside = outside_aliases_.find(call.model); outside != outside_aliases_.end()) {
    call.model = outside->second;
  }
  return run_from(0, call);
}

Task<> Proxy::run_from(size_t filter, Call& call) {
  if (filter < filters_.size()) return filters_[filter]->handle(call, rests_[filter]);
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
  // A filter may send one call this way more than once.
  if (!call.model_traffic) route->traffic->incoming.add();
  call.model_traffic = route->traffic;

  if (std::string id = query_parameter(call.head.query, "id").value_or(""); !id.empty()) {
    if (!pin(call, id)) co_return co_await refuse(call, model_unavailable(call.model));
  } else if (call.request->route().api == Api::responses) {
    // If the owner is gone, any engine can say that the response is.
    if (JsonValue previous = call.request->field("previous_response_id"); previous.is_string()) {
      pin(call, co_await forwarder_.owner_of(previous.escaped(), call));
    }
  }
  co_await forwarder_.forward(call);
}

}  // namespace warmroute
