#include "proxy/proxy.h"

#include "lib/base/url.h"
#include "proxy/aim.h"
#include "proxy/intake.h"
#include "proxy/keep_alive.h"
#include "proxy/recording.h"

namespace warmroute {

Call Proxy::begin_call(Incoming& incoming, const ApiRoute* api) const {
  http::Exchange& exchange = incoming.exchange;
  Call call{.loop = incoming.loop,
            .head = exchange.head(),
            .cancellation = exchange.cancellation(),
            .api = api,
            .id = request_id_of(exchange.head()),
            .received_at = Clock::now(),
            .key = std::move(incoming.key),
            .peer_address = exchange.peer_address(),
            .exchange = &exchange,
            .gateway = incoming.gateway,
            .reply_headers = &exchange.standing_headers()};
  if (call.key) {
    call.tenant = call.key->name;
  } else if (!tenant_header_.empty()) {
    call.tenant = call.head.find(tenant_header_).value_or("");
  }
  if (call.tenant.empty() && call.gateway != nullptr) call.tenant = call.gateway->tenant;
  return call;
}

bool Proxy::wants_record(const Call& call) const {
  return !record_observers_.empty() || !observers_.empty() || !call.tenant.empty() || call.route;
}

void Proxy::publish_record(const Call& call, const Outcome& outcome) {
  if (call.is_internal) return;
  const RequestRecord& record = call.recording->finish(outcome);
  if (record.tokens.total() > 0) {
    usage_.count_tokens(record.tenant,
                        record.route_is_known || !call.route ? record.model : call.route->name,
                        record.tokens);
  }
  if (call.route && record.route_is_known) usage_.count_routed(record);
  for (RecordObserver* observer : record_observers_) observer->on_record(record);
}

void Proxy::record_refusal(Incoming& incoming, http::Response& response) {
  const http::RequestHead& head = incoming.exchange.head();
  const ApiRoute* api = find_route(head.path);
  // A path that the operator has added is not in the table, and takes POST.
  if (api == nullptr && head.method != "POST" && !head.path.starts_with("/v1/responses/")) return;
  Call call = begin_call(incoming, api);
  call.tenant = {};
  response.headers.add("X-Request-Id", call.id);
  Recording recording(call, nullptr);
  call.recording = &recording;
  recording.on_refusal(response.body);
  publish_record(call, {.verdict = Verdict::client_fault, .status = response.status});
}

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
      body
          ? co_await view_request(exchange, route, std::move(*body), call.tenant, limits_, workers_)
          : fail(unreadable(body.error()));
  std::optional<KeepAlive> keep_alive;
  http::ReplyWriter* out = &exchange;
  if (request && request->streaming() && keep_alive_.interval > Duration::zero() &&
      call.gateway == nullptr) {
    out = &keep_alive.emplace(call, exchange, keep_alive_);
  }
  co_await run(call, std::move(request), *out);
}

Task<> Proxy::serve_stored_response(Incoming incoming) {
  Call call = begin_call(incoming, nullptr);
  Recording recording(call, nullptr);
  call.recording = &recording;
  publish_record(call, co_await observe_from(0, call, [&](const Call& observed) {
                   return dispatcher_.dispatch_to_owner(observed, incoming.parameter,
                                                        incoming.exchange);
                 }));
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
  if (call.key) call.tenant = call.key->name;
  co_return co_await run(
      call, Request::read(request.route, std::make_shared<Bytes>(request.body), kJson, ""), out);
}

Task<Outcome> Proxy::run(Call& call, Result<Request, ApiError> request, http::ReplyWriter& out) {
  if (request) {
    aim(call, *request);
    call.pinned_engine = query_parameter(call.head.query, "id").value_or("");
    call.streaming = request->streaming();
  }
  std::unique_ptr<Recording> recording;
  if (wants_record(call))
    recording = std::make_unique<Recording>(call, request ? &*request : nullptr);
  call.recording = recording.get();
  auto answer = [&](const Call& observed) {
    if (!request) return refuse(observed, out, std::move(request.error()));
    return filter_from(call.is_internal ? filters_.size() : 0, observed, std::move(*request), out);
  };
  const CallObserver::Rest rest = std::ref(answer);
  Outcome outcome = co_await (observers_.empty() ? answer(call) : observe_from(0, call, rest));
  if (recording) publish_record(call, outcome);
  co_return outcome;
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
