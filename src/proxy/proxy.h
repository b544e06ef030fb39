#pragma once

#include <vector>

#include "lib/async/worker_pool.h"
#include "lib/http/exchange.h"
#include "proxy/call_observer.h"
#include "proxy/dispatcher.h"
#include "proxy/filter.h"
#include "proxy/incoming.h"
#include "proxy/metrics/usage_metrics.h"
#include "proxy/request_record.h"

namespace warmroute {

// A JSON request that comes from within the router, such as a line of a batch.
struct OwnRequest {
  const ApiRoute& route;
  std::string_view body;
  std::string id;
  http::Headers headers;  // as a client's
  std::shared_ptr<const ClientKey> key;
  bool is_internal = false;  // these two as in Call
  bool background = false;
};

// The life of a request up to the dispatcher: read it, find its route, and pass it through the
// observers and the filters.
class Proxy {
 public:
  Proxy(Dispatcher& dispatcher, WorkerPool& workers, const http::ServerLimits& limits,
        KeepAliveSettings keep_alive, std::string tenant_header = {})
      : dispatcher_(dispatcher),
        workers_(workers),
        limits_(limits),
        keep_alive_(keep_alive),
        tenant_header_(std::move(tenant_header)) {}

  // Before serving begins. Requests pass the observers and then the filters, each in this order.
  void add_observer(CallObserver& observer) { observers_.push_back(&observer); }
  void add_filter(Filter& filter);
  void add_record_observer(RecordObserver& observer) { record_observers_.push_back(&observer); }

  // These are for any loop.
  Task<> serve(Incoming incoming, const ApiRoute& route);
  // The path's parameter is the response's id.
  Task<> serve_stored_response(Incoming incoming);
  Task<Outcome> serve_own(LoopContext& loop, OwnRequest request, http::ReplyWriter& out,
                          Cancellation& cancellation);
  // A guard is about to refuse a client with `response`. Requests for listings are not recorded.
  void record_refusal(Incoming& incoming, http::Response& response);
  UsageMetrics& usage() { return usage_; }

 private:
  Call begin_call(Incoming& incoming, const ApiRoute* api) const;
  bool wants_record(const Call& call) const;
  void publish_record(const Call& call, const Outcome& outcome);
  Task<Outcome> run(Call& call, Result<Request, ApiError> request, http::ReplyWriter& out);
  Task<Outcome> observe_from(size_t observer, const Call& call, const CallObserver::Rest& rest);
  Task<Outcome> filter_from(size_t filter, const Call& call, Request request,
                            http::ReplyWriter& out);

  Dispatcher& dispatcher_;
  WorkerPool& workers_;
  const http::ServerLimits limits_;
  const KeepAliveSettings keep_alive_;
  const std::string tenant_header_;
  UsageMetrics usage_;
  std::vector<RecordObserver*> record_observers_;
  std::vector<CallObserver*> observers_;
  std::vector<Filter*> filters_;
  std::vector<Filter::Rest> rests_;  // what follows each filter
};

}  // namespace warmroute
