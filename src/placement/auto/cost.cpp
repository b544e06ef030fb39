// A request's cost on an engine is in seconds of its own wait for a first token:
//   the wait for the engine's queued prefill, or for its memory
//   + its own prefill, several times over, since that also delays those who come later
//   + the stall that this prefill is to each running answer
//   + what it evicts, which is worth more where the cache turns over faster
//   + its own decoding, and what its context adds to that of the others.
// When three or more running requests share a prefix, its prefill cost is divided among them.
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
// A held request is sent this many steps before the engine runs out of prefill.
constexpr double kLeadSteps = 1.5;
constexpr double kLastResortSeconds = 1e4;

// A full engine frees all of its memory in about the time of one request.
double memory_wait_s(const RequestEstimate& request, bool may_share, const EngineEstimate& engine,
                     const OtherLoad& others, const LearnedModel& learned) {
  if (engine.capacity_tokens == 0 || engine.requests + others.requests == 0) return 0;
  double excess = engine.memory_tokens() + others.tokens + request.prompt_tokens +
                  kGrowthReserved * (engine.remaining_tokens + request.answer.tokens) -
                  kUsableMemory * engine.capacity_tokens;
  if (excess > 0 && may_share) excess -= engine.prompts.shared_tokens(request.checkpoints);
  return excess > 0 ? learned.request_s * excess / engine.capacity_tokens : 0;
}

// An answer that is not streamed shows nothing until it ends, so a slow engine could collect many
// unnoticed. One that has ended none for several requests' time is taken to be that much slower.
double suspected_slowdown(const EngineEstimate& engine, const LearnedModel& learned, double step_s,
                          TimePoint now) {
  constexpr double kMostSlowdown = 20;
  if (engine.silent_requests == 0) return 1;
  const double request_s = std::max(learned.request_s, learned.answers.overall().mean() * step_s);
  return std::clamp(to_seconds(now - engine.silent_since) / request_s, 1.0, kMostSlowdown);
}

}  // namespace

Quote quote(const RequestEstimate& request, double cached_tokens, const EngineEstimate& engine,
            const OtherLoad& others, const LearnedModel& learned, TimePoint now) {
  const Rates rates = learned.timing.rates(engine.slowness);
  const double requests = engine.requests + others.requests;
  const double backlog_s = engine.backlog.seconds(now) + others.prefill_s;
  // No wait makes room for a prompt that can never fit: the engine is left to refuse it.
  const bool is_too_large =
      engine.capacity_tokens > 0 && request.prompt_tokens > engine.capacity_tokens;
  const double memory_s =
      is_too_large ? 0 : memory_wait_s(request, cached_tokens > 0, engine, others, learned);
  const double late_s = now > engine.overdue_at ? to_seconds(now - engine.overdue_at) : 0;

  Quote result;
  result.starts_in = std::max(backlog_s, memory_s);
  result.prefill = rates.prefill_s(Prefill::of(request.prompt_tokens, cached_tokens));
  result.step_before = rates.step_s(engine.context_tokens + others.tokens);
  result.step_after = result.step_before + request.prompt_tokens * rates.context_token;
  // It waits for prefill only if predictions have been accurate, and for KV memory only if they
  // have been or the prompt was tokenized.
  if (learned.timing.is_trusted()) {
    result.hold = std::max(backlog_s - rates.latency - kLeadSteps * result.step_before, memory_s);
  } else if (request.is_tokenized) {
    result.hold = memory_s;
  }
  if (engine.board) {
    const double slot_s =
        wait_for_slot_s(engine.peers.slots, learned.timing.rates(), request.waited_s, now);
    if (slot_s > 0) result.hold = std::max(result.hold, slot_s);
  }

  // Two answers with random lengths share about a x b / (a + b) steps.
  const double remaining =
      engine.remaining_tokens + others.requests * learned.answers.overall().mean();
  const double shared_steps = requests * remaining * request.answer.tokens /
                              (remaining + requests * request.answer.tokens + 1);
  const double charged_s = rates.prefill_s(
      Prefill::of(request.prompt_tokens, std::max(cached_tokens, request.pooled_tokens)));
  // This term prices the use of the pool's capacity, so the engine's own speed is divided out.
  const double fleet_weight =
      (kPrefillWeight + kEvictionWeight * std::min(engine.turnover, kMostTurnover)) /
      engine.slowness[0];
  result.parts = {
      .wait = std::max(result.starts_in, late_s),
      .prefill = charged_s * (1 + kStallWeight * requests + fleet_weight),
      .decode = (kStepsToFirstToken + kOwnDecodeWeight * request.answer.tokens) *
                result.step_after * (1 + kSpreadPerRequest * std::min(requests, kSpreadRequests)) *
                suspected_slowdown(engine, learned, result.step_before, now),
      .others = kOthersDecodeWeight * shared_steps * (result.step_after - result.step_before),
      .too_large = is_too_large ? kLastResortSeconds : 0};
  result.cost = result.parts.sum();
  return result;
}

}  // namespace warmroute::automatic
