#include "placement/auto/engine.h"

#include <algorithm>
#include <utility>

namespace warmroute::automatic {

void Backlog::add(const Prefill& prefill, const Rates& rates, TimePoint now, Duration step) {
  sent_ = sent_ + prefill;
  set_left(left(now) + prefill, rates, now >= done_at_ ? now + step : std::max(now, since_));
}

void Backlog::reach(const Prefill& mark, const Rates& rates, TimePoint now) {
  if (mark.tokens <= reached_tokens_) return;
  reached_tokens_ = mark.tokens;
  set_left(sent_ - mark, rates, now);
}

void Backlog::pass(const Prefill& mark, const Rates& rates, TimePoint now) {
  if (done(now).tokens < mark.tokens) reach(mark, rates, now);
  reached_tokens_ = std::max(reached_tokens_, mark.tokens);
}

void Backlog::withdraw(const Prefill& prefill, const Prefill& mark, const Rates& rates,
                       TimePoint now) {
  const double undone = std::min(mark.tokens - done(now).tokens, prefill.tokens);
  reached_tokens_ = std::max(reached_tokens_, mark.tokens);
  if (undone <= 0) return;
  const Prefill dropped = prefill * (undone / prefill.tokens);
  const Prefill rest = left(now) - dropped;
  withdrawn_ = withdrawn_ + dropped;
  set_left({std::max(rest.tokens, 0.0), std::max(rest.pairs, 0.0)}, rates, now);
}

Prefill Backlog::left(TimePoint now) const {
  if (now >= done_at_) return {};
  return now <= since_ ? left_ : left_ * (seconds(now) / to_seconds(done_at_ - since_));
}

void Backlog::set_left(const Prefill& left, const Rates& rates, TimePoint now) {
  constexpr double kLongestSeconds = 3600;
  left_ = left;
  since_ = now;
  done_at_ = now + from_seconds(std::min(rates.prefill_s(left), kLongestSeconds));
}

std::list<Progress>::iterator EngineEstimate::begin_answer(const Prefill& prefill, size_t kind,
                                                           bool streams, const Rates& rates,
                                                           TimePoint now) {
  backlog.add(prefill, rates, now, from_seconds(rates.step_s(context_tokens)));
  const TimePoint due = now + from_seconds(backlog.seconds(now) + rates.latency);
  return answers.insert(answers.begin(), {kind, streams, due, 1, due, backlog.accepted()});
}

double EngineEstimate::context_token_seconds(TimePoint now) {
  return context_token_seconds_ +=
         context_tokens * to_seconds(now - std::exchange(integrated_at_, now));
}

uint32_t EngineEstimate::batch_with(std::list<Progress>::const_iterator answer) const {
  // Requests that are sent at about the same time may reach the scheduler in either order.
  const TimePoint clearly_earlier = answer->sent_at - std::chrono::milliseconds(50);
  uint32_t running = 0;
  for (const Progress& other : answers) {
    if (other.has_output || (!other.streams && other.sent_at < clearly_earlier))
      running += other.sequences;
  }
  return running;
}

void EngineEstimate::read_report(const Engine& engine, TimePoint now) {
  const std::optional<EngineReport> report = engine.report();
  if (!report || std::exchange(scraped_at_, report->scraped_at) == report->scraped_at) return;
  adapters.set_count(report->adapter_slots);
  batch_limit.state(report->batch_slots);
  learn_capacity(*report, now);
  learn_batch_limit(*report);
}

// More requests wait than prefill explains, and neither memory nor adapter slots are short.
void EngineEstimate::learn_batch_limit(const EngineReport& report) {
  constexpr double kAmpleMemory = 0.8;
  const auto running = static_cast<uint32_t>(std::min(report.running.value_or(0), 1e6));
  batch_limit.saw_batch(running);
  if (running == 0 || requests <= running || report.kv_usage.value_or(1) > kAmpleMemory ||
      adapters.is_full())
    return;
  const auto in_prefill = std::ranges::count_if(
      answers, [&](const Progress& answer) { return answer.first_token_at > report.scraped_at; });
  if (report.waiting > static_cast<double>(in_prefill + 1)) batch_limit.saw_full_batch(running);
}

// The KV usage that our own requests cause implies the engine's capacity. That figure is used if
// the engine states none, or if far more fits than it states, as with sliding-window attention.
void EngineEstimate::learn_capacity(const EngineReport& report, TimePoint now) {
  constexpr double kTellingShare = 0.25;
  constexpr double kLeastUsage = 0.01;
  constexpr double kFarMore = 1.3;
  constexpr Duration kFresh = std::chrono::milliseconds(500);
  const auto stated = static_cast<double>(report.kv_capacity_tokens);
  const double filled = memory_tokens() - (backlog.sent() - backlog.done(now)).tokens;
  const bool shows_our_requests = now - scraped_at_ < kFresh && report.running > 0 &&
                                  report.kv_usage &&
                                  std::abs(*report.running - requests) <= 1 + requests / 8.0;
  const bool is_telling =
      report.kv_usage > kTellingShare || (stated > 0 && filled > kTellingShare * stated);
  if (shows_our_requests && is_telling && filled > 0) {
    const double implied = filled / std::max(*report.kv_usage, kLeastUsage);
    implied_capacity_ =
        implied_capacity_ > 0 ? std::lerp(implied_capacity_, implied, 0.3) : implied;
  }
  capacity_tokens = implied_capacity_ > kFarMore * stated ? implied_capacity_ : stated;
}

}  // namespace warmroute::automatic
