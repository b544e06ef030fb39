#include "proxy/proxy.h"

#include "lib/base/url.h"
#include "proxy/intake.h"
#include "proxy/keep_alive.h"

namespace warmroute {
namespace {

Call begin_call(Incoming& incoming, const ApiRoute* api) {
  http::Exchange& exchange = incoming.exchange;
  return {.loop = incoming.loop,
          .head = exchange.head(),
          .cancellation = exchange.cancellation(),
          .api = api,
          .id = request_id_of(exchange.head()),
          .received_at = Clock::now(),
          .key = std::move(incoming.key),
          .peer_address = exchange.peer_address()};
}

}  // namespace

void Proxy::add_filter(Filter& filter) {
  filters_.push_back(&filter);
  rests_.emplace_back(
      [this, next = filters_.size()](const Call& call, Request request, http::ReplyWriter& out) {
        return filter_from(next, call, std::move(request), out);
      });
}

Task<> Proxy::serve(Incoming incoming, const ApiRoute& route) {
  http::Exchange& exchange = incoming.exchange;
  auto body = co_await exchange.read_body();
  Call call = begin_call(incoming, &route);
  Result<Request, ApiError> request =
      body ? co_await view_request(exchange, route, std::move(*body), limits_, workers_)
           : fail(unreadable(body.error()));
  std::optional<KeepAlive> keep_alive;
  http::ReplyWriter* out = &exchange;
  if (request && request->streaming() && keep_alive_.interval > Duration::zero()) {
    out = &keep_alive.emplace(call, exchange, keep_alive_);
  }
  co_await run(call, std::move(request), *out);
}

Task<> Proxy::serve_stored_response(Incoming incoming) {
  co_await observe_from(0, begin_call(incoming, nullptr), [&](const Call& call) {
    return dispatcher_.dispatch_to_owner(call, incoming.parameter, incoming.exchange);
  });
}

Task<Outcome> Proxy::serve_own(LoopContext& loop, OwnRequest request, http::ReplyWriter& out,
                               Cancellation& cancellation) {
  constexpr std::string_view kJson = "application/json";
  http::RequestHead head;
  head.method = request.route.method;
  head.target = head.path = request.route.path;
  head.headers = request.headers.add("Host", "warmroute").add("Content-Type", kJson).list();
  Call call{.loop = loop,
            .head = head,
            .cancellation = cancellation,
            .api = &request.route,
            .id = std::move(request.id),
            .received_at = Clock::now(),
            .key = std::move(request.key),
            .is_internal = request.is_internal,
            .background = request.background};
  co_return co_await run(
      call, Request::read(request.route, std::make_shared<Bytes>(request.body), kJson, ""), out);
}

Task<Outcome> Proxy::run(Call& call, Result<Request, ApiError> request, http::ReplyWriter& out) {
  if (request) {
    call.model = call.loop.routing()->resolve(request->model());
    call.pinned_engine = query_parameter(call.head.query, "id").value_or("");
    call.streaming = request->streaming();
  }
  auto answer = [&](const Call& observed) {
    if (!request) return refuse(observed, out, std::move(request.error()));
    return filter_from(call.is_internal ? filters_.size() : 0, observed, std::move(*request), out);
  };
  const CallObserver::Rest rest = std::ref(answer);
  co_return co_await (observers_.empty() ? answer(call) : observe_from(0, call, rest));
}

Task<Outcome> Proxy::observe_from(size_t observer, const Call& call,
                                  const CallObserver::Rest& rest) {
  if (observer == observers_.size()) co_return co_await rest(call);
  co_return co_await observers_[observer]->observe(
      call, [&](const Call& observed) { return observe_from(observer + 1, observed, rest); });
}

Task<Outcome> Proxy::filter_from(size_t filter, const Call& call, Request request,
                                 http::ReplyWriter& out) {
  if (filter == filters_.size()) return dispatcher_.dispatch(call, std::move(request), out);
  return filters_[filter]->handle(call, std::move(request), out, rests_[filter]);
}

}  // namespace warmroute
