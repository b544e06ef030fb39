#include "proxy/attempt.h"

#include "lib/base/delay.h"
#include "lib/base/text.h"
#include "proxy/call_observer.h"

namespace warmroute {
namespace {

constexpr Duration kLongestRetryAfter = std::chrono::seconds(60);

}  // namespace

Attempt::Attempt(const Call& call, Leg leg, std::shared_ptr<ServerTraffic> traffic,
                 ModelTraffic* model_traffic, TimePoint now)
    : call_(call),
      leg_(std::move(leg)),
      traffic_(std::move(traffic)),
      model_traffic_(model_traffic) {
  if (leg_) outcome_.engine = leg_.engine().shared_from_this();
  record_.started_at = now;
  traffic_->record_dispatch(now);
}

void Attempt::on_head(const http::ResponseHead& head) {
  outcome_.status = head.status;
  if (head.status >= 400) {
    outcome_.retry_after =
        parse_delay(head.find("retry-after"), kLongestRetryAfter).value_or(Duration());
  }
  std::string_view type = head.find("content-type").value_or("text/event-stream");
  event_stream_ = starts_with_ignoring_case(type, "text/event-stream");
  bool readable = event_stream_ || starts_with_ignoring_case(type, "application/json");
  if (readable && !head.find("content-encoding")) scanner_.emplace(event_stream_);
}

void Attempt::on_body(std::string_view piece, TimePoint now) {
  if (piece.empty()) return;
  const uint32_t events = scanner_ ? scanner_->feed(piece) : 0;
  if (!record_.first_output_at) {
    record_.first_output_at = now;
    // An error comes at once, and says nothing of the engine's speed.
    if (outcome_.status < 400) leg_.first_output(now);
    if (events > 1) leg_.more_output(events - 1, now);
  } else if (events > 0) {
    leg_.more_output(events, now);
  }
  outcome_.events += events;
  if (events > 0 && model_traffic_ != nullptr) on_events(events, now);
}

void Attempt::on_events(uint32_t count, TimePoint now) {
  if (last_event_at_) {
    const double gap_s = to_seconds(now - *last_event_at_);
    record_.token_gap_s.add(gap_s, count);
    model_traffic_->token_gap_s.observe(gap_s / count, count);
  } else {
    model_traffic_->first_token_s.observe(to_seconds(now - call_.received_at));
  }
  last_event_at_ = now;
}

Verdict Attempt::judge() const {
  if (!outcome_.error) return verdict_of_status(outcome_.status);
  if (outcome_.has_fault(http::Fault::cancelled)) return Verdict::client_fault;
  return outcome_.has_fault(http::Fault::exhausted) ? Verdict::inconclusive : Verdict::engine_fault;
}

Outcome& Attempt::end(std::optional<http::Error> error) {
  if (!traffic_) return outcome_;
  if (error) record_.fault = error->fault;
  outcome_.error = std::move(error);
  outcome_.verdict = record_.verdict = judge();
  if (scanner_) outcome_.usage = record_.usage = scanner_->usage();
  record_.model = call_.model;
  record_.ended_at = Clock::now();
  std::exchange(traffic_, nullptr)->record_end(record_);
  if (call_.observer != nullptr) call_.observer->on_attempt_end(outcome_);
  leg_.finish({.verdict = outcome_.verdict,
               .prompt_tokens = outcome_.usage.prompt_tokens,
               .output_tokens = outcome_.usage.output_tokens,
               .cached_tokens = outcome_.usage.cached_tokens},
              record_.ended_at);
  return outcome_;
}

}  // namespace warmroute
