#include "proxy/attempt.h"

#include "lib/base/text.h"

namespace warmroute {

Attempt::Attempt(Call& call, Leg leg, std::shared_ptr<ServerTraffic> traffic, TimePoint now)
    : call_(call), leg_(std::move(leg)), traffic_(std::move(traffic)) {
  record_.started_at = now;
  call_.events = 0;
  traffic_->record_dispatch(now);
}

void Attempt::on_head(const http::ResponseHead& head) {
  record_.status = head.status;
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
    if (record_.status < 400) leg_.first_output(now);
    if (events > 1) leg_.more_output(events - 1, now);
  } else if (events > 0) {
    leg_.more_output(events, now);
  }
  call_.events += events;
  if (events > 0 && call_.model_traffic) on_events(events, now);
}

void Attempt::on_events(uint32_t count, TimePoint now) {
  if (last_event_at_) {
    const double gap_s = to_seconds(now - *last_event_at_);
    record_.token_gap_s.add(gap_s, count);
    call_.model_traffic->token_gap_s.observe(gap_s / count, count);
  } else {
    call_.model_traffic->first_token_s.observe(to_seconds(now - call_.received_at));
  }
  last_event_at_ = now;
}

void Attempt::end(std::optional<http::Fault> fault) {
  if (!traffic_) return;
  record_.model = call_.model;
  record_.ended_at = Clock::now();
  record_.fault = fault;
  if (scanner_) record_.usage = scanner_->usage();
  const Usage& usage = call_.usage = record_.usage;
  call_.succeeded = !fault && record_.status < 400;
  std::exchange(traffic_, nullptr)->record_end(record_);
  if (call_.observer != nullptr) call_.observer->on_attempt_end(record_.status, fault);
  leg_.finish({.verdict = call_.succeeded ? Verdict::success : Verdict::engine_fault,
               .prompt_tokens = usage.prompt_tokens,
               .output_tokens = usage.output_tokens,
               .cached_tokens = usage.cached_tokens},
              record_.ended_at);
}

}  // namespace warmroute
