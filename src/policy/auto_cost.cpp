#include "policy/auto_cost.h"

#include <algorithm>

namespace warmroute::automatic {
namespace {

constexpr double kPrefill = 5;
constexpr double kStall = 0.05;
constexpr double kOwnDecode = 0.4;
constexpr double kSlowOthers = 0.05;

constexpr double kBrevityDecode = 0;
constexpr double kContext = 0;
constexpr double kFull = 0.95;
constexpr double kGrowth = 0.5;
constexpr double kMemoryWait = 1;
constexpr double kCrowded = 0.7;
constexpr double kCrowding = 0;
constexpr double kLead = 0.03;
constexpr double kLate = 1;

}  // namespace

Quote quote(const Job& job, double cached_tokens, const EngineEstimate& engine, uint32_t in_flight,
            const Experience& experience, TimePoint now) {
  const Rates rates = experience.timing.rates(engine.slowness);
  const double strangers = in_flight - std::min(in_flight, engine.requests);
  const double others = strangers + engine.claims;
  const double requests = engine.requests + others;
  const double extra_tokens = engine.claimed_tokens + strangers * experience.prompt_tokens;
  const double step_s = rates.step_s(engine.context_tokens + extra_tokens + job.prompt_tokens);
  const double backlog_s = engine.backlog.seconds(now) + engine.claimed_s;

  Quote result;
  result.prefill_s = rates.prefill_s(Prefill::of(job.prompt_tokens, cached_tokens));
  result.memory_tokens = job.prompt_tokens + kGrowth * job.answer.tokens;

  double memory_wait_s = 0;
  double crowding = 0;
  if (engine.capacity_tokens > 0 && requests > 0) {
    const double taken =
        engine.memory_tokens() + engine.claimed_tokens + kGrowth * engine.remaining_tokens;
    double excess = taken + result.memory_tokens - kFull * engine.capacity_tokens;
    if (excess > 0 && cached_tokens > 0) {
      const double shared = engine.prompts.shared_tokens(job.landmarks);
      excess -= shared;
      result.memory_tokens -= shared;
    }
    if (excess > 0) memory_wait_s = experience.request_s * excess / engine.capacity_tokens;
    crowding = std::max(0.0, (taken + result.memory_tokens) / engine.capacity_tokens - kCrowded);
  }
  const double lead_s = rates.latency + step_s + kLead;
  result.opens_in_s = std::max(backlog_s - lead_s, memory_wait_s);

  const double late_s = now > engine.overdue_at ? to_seconds(now - engine.overdue_at) : 0;
  const double wait_s = std::max({backlog_s, kMemoryWait * memory_wait_s, kLate * late_s});
  const double remaining = engine.remaining_tokens + others * experience.answers.overall().mean();
  const double overlap =
      requests > 0 ? 1 / (1 / (job.answer.tokens + 1) + requests / (remaining + 1)) : 0;
  const double context_s = job.prompt_tokens * rates.context_token;
  result.cost_s = wait_s + step_s + result.prefill_s * (kPrefill + kStall * requests) +
                  (kOwnDecode * job.answer.tokens + kBrevityDecode) * step_s +
                  kSlowOthers * context_s * 2 * overlap * requests +
                  kContext * context_s * job.answer.tokens * step_s / rates.step +
                  kCrowding * crowding * crowding;
  constexpr Duration kFailureMemory = std::chrono::seconds(5);
  if (engine.failures_in_a_row > 2 && now - engine.failed_at < kFailureMemory) {
    result.cost_s += engine.failures_in_a_row;
  }
  result.wait_s = wait_s;
  result.step_s = step_s;
  result.added_step_s = context_s;
  result.backlog_s = backlog_s;
  result.lead_s = lead_s;
  return result;
}

}  // namespace warmroute::automatic
