// A job's cost on an engine is in seconds of its own wait for a first token:
//   the wait for the engine's queued prefill, or for its memory
//   + its own prefill, several times over, since that also delays those who come later
//   + the stall that this prefill is to each running answer
//   + what it evicts, which is the more recent the faster the cache turns over
//   + its own decoding, and what its context adds to that of the others.
// The prefill of a start that many share is charged to them all.
// The weights are pure numbers, so they hold for any speed. They were chosen by replay.

#include "placement/auto/cost.h"

#include <algorithm>

#include "placement/auto/peers.h"

namespace warmroute::automatic {
namespace {

constexpr double kPrefillWeight = 3;
constexpr double kStallWeight = 0.06;
constexpr double kEvictionWeight = 1.5;
constexpr double kMostTurnover = 3;
constexpr double kOwnDecodeWeight = 0.1;
constexpr double kOthersDecodeWeight = 0.1;

// On lightly loaded engines a request costs next to nothing, so errors in their learnt speeds would
// decide. Each of the first few requests outweighs such an error.
constexpr double kSpreadPerRequest = 0.06;
constexpr double kSpreadRequests = 5;

constexpr double kUsableMemory = 0.98;
// Answers end at different times, so only part of their growth needs room at once.
constexpr double kGrowthReserved = 0.5;
// A held request leaves this many steps before the engine needs it.
constexpr double kLeadSteps = 1.5;
constexpr double kLastResortSeconds = 1e4;

// Requests on the engine that its estimate does not count: those of another model or of an earlier
// policy, pinned ones, and waiting ones that have a claim before this job's.
struct Others {
  double requests = 0;
  double tokens = 0;
  double prefill_s = 0;
};

Others others_of(const Job& job, const EngineEstimate& engine, uint32_t in_flight,
                 const Experience& experience) {
  const double strangers = in_flight - std::min(in_flight, engine.requests);
  const Claims claims = job.priority > engine.claims.priority ? engine.claims : Claims{};
  return {strangers + claims.requests, strangers * experience.prompt_tokens + claims.tokens,
          claims.prefill_s};
}

// A full engine frees all of its memory in about the time of one request.
double memory_wait_s(const Job& job, bool may_share, const EngineEstimate& engine,
                     const Others& others, const Experience& experience) {
  if (engine.capacity_tokens == 0 || engine.requests + others.requests == 0) return 0;
  double excess = engine.memory_tokens() + others.tokens + job.prompt_tokens +
                  kGrowthReserved * (engine.remaining_tokens + job.answer.tokens) -
                  kUsableMemory * engine.capacity_tokens;
  if (excess > 0 && may_share) excess -= engine.prompts.shared_tokens(job.landmarks);
  return excess > 0 ? experience.request_s * excess / engine.capacity_tokens : 0;
}

// An engine that fails at once looks idle, and would draw every request.
double failure_cost_s(const EngineEstimate& engine, TimePoint now) {
  constexpr uint32_t kTolerated = 2;
  constexpr Duration kRemembered = std::chrono::seconds(5);
  const bool is_failing =
      engine.failures_in_a_row > kTolerated && now - engine.failed_at < kRemembered;
  return is_failing ? engine.failures_in_a_row : 0;
}

}  // namespace

Quote quote(const Job& job, double cached_tokens, EngineEstimate& engine, uint32_t in_flight,
            const Experience& experience, TimePoint now) {
  catch_up(engine, experience.timing, now);
  const Rates rates = experience.timing.rates(engine.slowness);
  const Others others = others_of(job, engine, in_flight, experience);
  const double requests = engine.requests + others.requests;
  const double backlog_s = engine.backlog.seconds(now) + others.prefill_s;
  // No wait makes room for a prompt that can never fit: the engine is left to refuse it.
  const bool is_too_large =
      engine.capacity_tokens > 0 && job.prompt_tokens > engine.capacity_tokens;
  const double memory_s =
      is_too_large ? 0 : memory_wait_s(job, cached_tokens > 0, engine, others, experience);
  const double late_s = now > engine.overdue_at ? to_seconds(now - engine.overdue_at) : 0;

  Quote result;
  result.starts_in = std::max(backlog_s, memory_s);
  result.prefill = rates.prefill_s(Prefill::of(job.prompt_tokens, cached_tokens));
  result.step_before = rates.step_s(engine.context_tokens + others.tokens);
  result.step_after = result.step_before + job.prompt_tokens * rates.context_token;
  // A job is held only on what is known: times that have come true, or counted tokens.
  if (experience.timing.is_trusted()) {
    result.hold = std::max(backlog_s - rates.latency - kLeadSteps * result.step_before, memory_s);
  } else if (job.is_tokenized) {
    result.hold = memory_s;
  }
  if (engine.board) {
    const double turn_s =
        wait_for_turn_s(engine.peers.turns, experience.timing.rates(), job.waited_s, now);
    if (turn_s > 0) result.hold = std::max(result.hold, turn_s);
  }

  // Two answers with random lengths share about a x b / (a + b) steps.
  const double remaining =
      engine.remaining_tokens + others.requests * experience.answers.overall().mean();
  const double shared_steps =
      requests * remaining * job.answer.tokens / (remaining + requests * job.answer.tokens + 1);
  const double charged_s =
      rates.prefill_s(Prefill::of(job.prompt_tokens, std::max(cached_tokens, job.pooled_tokens)));
  // A fast engine's seconds are worth more to the fleet, so this part does not go by its speed.
  const double fleet_weight =
      (kPrefillWeight + kEvictionWeight * std::min(engine.turnover, kMostTurnover)) /
      engine.slowness[0];
  result.cost = std::max(result.starts_in, late_s) +
                charged_s * (1 + kStallWeight * requests + fleet_weight) +
                (kStepsToFirstToken + kOwnDecodeWeight * job.answer.tokens) * result.step_after *
                    (1 + kSpreadPerRequest * std::min(requests, kSpreadRequests)) +
                kOthersDecodeWeight * shared_steps * (result.step_after - result.step_before) +
                failure_cost_s(engine, now) + (is_too_large ? kLastResortSeconds : 0);
  return result;
}

}  // namespace warmroute::automatic
