#include "extensions/tracing/spans/tracer.h"

#include <span>

#include "proxy/reply_capture.h"

namespace warmroute::spans {
namespace {

constexpr size_t kMaxAttemptSpans = 64;
constexpr int kClientLeft = 499;

std::string_view route_of(const Call& call) {
  if (call.request) return call.request->route().path;
  if (const ApiRoute* route = find_route(call.head.path)) return route->path;
  return call.head.method == "GET" ? "/v1/responses/{id}" : "/v1/responses/{id}/cancel";
}

class Recording final : AttemptObserver {
 public:
  Recording(Call& call, std::span<Sink* const> sinks)
      : call_(call),
        sinks_(sinks),
        reply_(call, 0),
        outer_(std::exchange<AttemptObserver*, AttemptObserver*>(call.observer, this)),
        trace_{call, route_of(call), TraceParent::of(call.head)} {
    trace_.id = trace_.parent ? trace_.parent->trace_id : random_trace_id();
    trace_.streaming = call.request && call.request->streaming();
    trace_.request = {random_span_id(), call.received_at};
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() { call_.observer = outer_; }

  void finish() {
    Span& request = trace_.request;
    request.ended_at = Clock::now();
    trace_.unix_offset =
        std::chrono::system_clock::now().time_since_epoch() - request.ended_at.time_since_epoch();
    request.fault = final_fault();
    request.status = reply_.status();
    // The router's answer to a client that has left reaches nobody.
    if (request.was_cancelled() && (request.status == 0 || request.status >= 500)) {
      request.status = kClientLeft;
    }
    for (Sink* sink : sinks_) sink->report(trace_);
  }

 private:
  void on_attempt(std::string_view server_url, http::Headers& headers) override {
    if (trace_.attempts.size() == kMaxAttemptSpans) trace_.attempts.pop_back();
    trace_.attempts.push_back({{random_span_id(), Clock::now()},
                               std::string(server_url),
                               call_.placement_reason,
                               call_.stage});
    for (const Sink* sink : sinks_) sink->propagate(trace_, headers);
    if (outer_ != nullptr) outer_->on_attempt(server_url, headers);
  }

  void on_attempt_end(int status, std::optional<http::Fault> fault) override {
    if (trace_.attempts.empty()) return;  // memory ran out as the attempt began
    AttemptSpan& attempt = trace_.attempts.back();
    attempt.ended_at = Clock::now();
    attempt.status = status;
    attempt.fault = fault;
    if (outer_ != nullptr) outer_->on_attempt_end(status, fault);
  }

  std::optional<http::Fault> final_fault() const {
    if (call_.succeeded && !call_.broken_by && reply_.status() < 400) return std::nullopt;
    if (call_.cancellation.cancelled()) return http::Fault::cancelled;
    if (call_.broken_by) return call_.broken_by->fault;
    return trace_.attempts.empty() ? std::nullopt : trace_.attempts.back().fault;
  }

  Call& call_;
  std::span<Sink* const> sinks_;
  ReplyCapture reply_;
  AttemptObserver* outer_;
  Trace trace_;
};

}  // namespace

void Tracer::attach(Sink& sink, Proxy& proxy) {
  if (sinks_.empty()) proxy.set_witness(*this);
  sinks_.push_back(&sink);
}

Task<> Tracer::handle(Call& call, const Rest& rest) {
  Recording recording(call, sinks_);
  co_await rest(call);
  recording.finish();
}

}  // namespace warmroute::spans
