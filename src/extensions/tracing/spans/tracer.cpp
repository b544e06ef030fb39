#include "extensions/tracing/spans/tracer.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "proxy/recording.h"

namespace warmroute::spans {
namespace {

constexpr size_t kMaxAttemptSpans = 64;

std::string_view route_of(const Call& call) {
  if (call.api != nullptr) return call.api->path;
  return call.head.method == "GET" ? "/v1/responses/{id}" : "/v1/responses/{id}/cancel";
}

std::optional<http::Fault> fault_of(const Outcome& outcome) {
  return outcome.error ? std::optional(outcome.error->fault) : std::nullopt;
}

class TracedCall final : AttemptObserver {
 public:
  TracedCall(Call call, std::span<Sink* const> sinks)
      : call_(std::move(call)),
        sinks_(sinks),
        outer_(std::exchange<AttemptObserver*, AttemptObserver*>(call_.observer, this)),
        trace_{call_, route_of(call_), TraceParent::of(call_.head)} {
    trace_.id = trace_.parent ? trace_.parent->trace_id : random_trace_id();
    trace_.request = {random_span_id(), call_.received_at};
  }
  TracedCall(const TracedCall&) = delete;
  TracedCall& operator=(const TracedCall&) = delete;

  // The call, with this following its attempts.
  const Call& call() const { return call_; }

  void finish(const Outcome& outcome) {
    trace_.outcome = outcome;
    trace_.record = &call_.recording->finish(outcome);
    Span& request = trace_.request;
    request.ended_at = Clock::now();
    trace_.unix_offset =
        std::chrono::system_clock::now().time_since_epoch() - request.ended_at.time_since_epoch();
    const bool has_left = !outcome.succeeded() && call_.cancellation.cancelled();
    request.fault = has_left ? http::Fault::cancelled : fault_of(outcome);
    request.status = has_left ? status_after_leaving(outcome.status) : outcome.status;
    for (Sink* sink : sinks_) sink->report(trace_);
  }

 private:
  void on_attempt(std::string_view server_url, Stage stage, std::string_view reason,
                  http::Headers& headers) override {
    if (trace_.attempts.size() == kMaxAttemptSpans) trace_.attempts.pop_back();
    trace_.attempts.push_back(
        {{random_span_id(), Clock::now()}, std::string(server_url), reason, stage});
    for (const Sink* sink : sinks_) sink->propagate(trace_, headers);
    if (outer_ != nullptr) outer_->on_attempt(server_url, stage, reason, headers);
  }

  void on_attempt_end(Stage stage, const Outcome& outcome) override {
    const auto newest_first = std::views::reverse(trace_.attempts);
    const auto found = std::ranges::find(newest_first, stage, &AttemptSpan::stage);
    if (found == newest_first.end()) return;  // memory ran out as the attempt began
    AttemptSpan& attempt = *found;
    attempt.ended_at = Clock::now();
    attempt.status = outcome.status;
    attempt.fault = fault_of(outcome);
    if (outer_ != nullptr) outer_->on_attempt_end(stage, outcome);
  }

  Call call_;
  std::span<Sink* const> sinks_;
  AttemptObserver* outer_;
  Trace trace_;
};

}  // namespace

void Tracer::attach(Sink& sink, Proxy& proxy) {
  if (sinks_.empty()) proxy.add_observer(*this);
  sinks_.push_back(&sink);
}

Task<Outcome> Tracer::observe(const Call& call, const Rest& rest) {
  TracedCall traced(call, sinks_);
  Outcome outcome = co_await rest(traced.call());
  traced.finish(outcome);
  co_return outcome;
}

}  // namespace warmroute::spans
