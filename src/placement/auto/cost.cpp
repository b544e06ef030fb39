#include "placement/auto/cost.h"

#include <algorithm>
#include <numeric>

#include "placement/auto/peers.h"

namespace warmroute::automatic {
namespace {

constexpr double kLastResortSeconds = 1e4;
// A wait in the queue takes some milliseconds, however short it should be.
constexpr double kLeastLeadSeconds = 0.008;

// A full engine frees all of its memory in about the time of one request.
double memory_wait_s(const RequestEstimate& request, bool may_share, const EngineEstimate& engine,
                     const OtherLoad& others, const LearnedModel& learned) {
  if (engine.capacity_tokens == 0 || engine.requests + others.requests == 0) return 0;
  double excess = engine.memory_tokens() + others.tokens + request.prompt_tokens +
                  learned.tuning.growth_reserved *
                      (engine.remaining_tokens + request.answer.tokens * request.sequences) -
                  engine.capacity_tokens;
  if (excess > 0 && may_share) excess -= engine.prompts.shared_with_running(request.checkpoints);
  return excess > 0 ? learned.request_s * excess / engine.capacity_tokens : 0;
}

// An answer that is not streamed shows nothing until it ends, so a slow engine could collect many
// unnoticed. One that has ended none for several requests' time is taken to be that much slower.
double suspected_slowdown(const EngineEstimate& engine, const LearnedModel& learned, double step_s,
                          TimePoint now) {
  if (engine.silent_requests == 0) return 1;
  const double request_s = std::max(learned.request_s, learned.answers.overall().mean() * step_s);
  return std::max(1.0, std::min(to_seconds(now - engine.silent_since) / request_s,
                                learned.tuning.most_suspected_slowdown));
}

struct SlotWait {
  double seconds = 0;
  bool holds = false;  // the request should spend them at the router
};

// One request may wait in the engine, so that a place that falls free is taken in the next step.
SlotWait wait_for_batch(const RequestEstimate& request, const EngineEstimate& engine,
                        const OtherLoad& others, double step_s, const LearnedModel& learned) {
  const double limit = engine.batch_limit.size();
  const double ahead = engine.requests + engine.further_sequences + others.requests;
  const double surplus = ahead + std::min(request.sequences, limit) - limit;
  if (limit == 0 || surplus <= 0) return {};
  const double gap_s = learned.answers.overall().mean() * step_s / limit;
  return {surplus * gap_s, surplus > 1};
}

// While every slot's adapter has requests, another adapter waits for one of them to have none.
SlotWait wait_for_adapter(const RequestEstimate& request, const AdapterSlots& slots,
                          const LearnedModel& learned) {
  if (!slots.is_full() || slots.victim() != 0) return {};
  return {learned.request_s * slots.fewest_requests() / slots.count(),
          request.waited_s < request.goal.first_token};
}

// An adapter that is unloaded will have to be loaded again, and the sooner the more popular it is.
double swap_cost(const RequestEstimate& request, const AdapterSlots& slots,
                 const LearnedModel& learned) {
  if (request.adapter_needs_engines) return 0;
  const double fair_shares = slots.is_full() ? learned.adapter_shares.of(slots.victim()) *
                                                   slots.count() * learned.engine_count
                                             : 0;
  return learned.tuning.swap_s * (1 + learned.tuning.victim_weight * fair_shares);
}

}  // namespace

Quote quote_for(const RequestEstimate& request, double cached_tokens, const EngineEstimate& engine,
                const OtherLoad& others, const LearnedModel& learned, TimePoint now) {
  const Tuning& tuning = learned.tuning;
  const Rates rates = learned.timing.rates(engine.slowness);
  const double requests = engine.requests + others.requests;
  const double backlog_s = engine.backlog.seconds(now) + others.prefill_s;
  // No wait makes room for a prompt that can never fit: the engine is left to refuse it.
  const bool is_too_large = engine.capacity_tokens > 0 &&
                            request.prompt_tokens / request.prompts > engine.capacity_tokens;
  const double memory_s =
      is_too_large ? 0 : memory_wait_s(request, cached_tokens > 0, engine, others, learned);
  const double late_s = now > engine.overdue_at ? to_seconds(now - engine.overdue_at) : 0;

  Quote result;
  const bool is_handed_over = request.stage == Stage::decode;
  if (is_handed_over) {
    result.transfer =
        learned.transfer.seconds(request.prompt_tokens - cached_tokens, learned.timing.rates());
  } else {
    result.prefill = rates.prefill_s(request.prefill(cached_tokens));
  }
  result.step_before = rates.step_s(engine.context_tokens + others.tokens);
  result.step_after = result.step_before + request.context_tokens() * rates.context_token;
  const bool swaps = request.adapter != 0 && !engine.adapters.holds(request.adapter);
  const SlotWait batch = wait_for_batch(request, engine, others, result.step_before, learned);
  const SlotWait adapter = swaps ? wait_for_adapter(request, engine.adapters, learned) : SlotWait();
  const Conversations::Admission admission =
      learned.conversations.admission(request, cached_tokens, engine, learned.timing.rates(), now);
  result.is_crowded = admission.is_crowded;
  result.starts_in = std::max({backlog_s, memory_s, batch.seconds, adapter.seconds});
  // It waits for prefill only if predictions have been accurate, and for KV memory only if they
  // have been or the prompt was tokenized.
  if (learned.timing.is_trusted() && !is_handed_over) {
    const double lead_s = std::max(tuning.lead_steps * result.step_before, kLeastLeadSeconds);
    result.hold = std::max(backlog_s - rates.latency - lead_s, memory_s);
  } else if (request.is_tokenized || learned.timing.is_trusted()) {
    result.hold = memory_s;
  }
  for (const SlotWait& wait : {batch, adapter, SlotWait{admission.wait_s, admission.wait_s > 0}}) {
    if (wait.holds) result.hold = std::max(result.hold, wait.seconds);
  }
  if (engine.board && !is_handed_over) {
    const double slot_s =
        wait_for_slot_s(engine.peers.slots, learned.timing.rates(), request.waited_s, tuning, now);
    if (slot_s > 0) result.hold = std::max(result.hold, slot_s);
  }

  // Two answers with random lengths share about a x b / (a + b) steps.
  const double remaining =
      engine.remaining_tokens + others.requests * learned.answers.overall().mean();
  const double shared_steps = requests * remaining * request.answer.tokens /
                              (remaining + requests * request.answer.tokens + 1);
  const double charged_s =
      rates.prefill_s(request.prefill(std::max(cached_tokens, request.pooled_tokens)));
  // This term prices the use of the pool's capacity, so the engine's own speed is divided out.
  const double fleet_weight = (request.stage == Stage::prefill ? learned.split_price : 1) *
                              (tuning.prefill_weight + tuning.eviction_weight * engine.turnover) /
                              engine.slowness[0];
  const double stall_weight = request.has_roles ? tuning.role_stall_weight : tuning.stall_weight;
  const double others_weight =
      request.has_roles ? tuning.role_others_decode_weight : tuning.others_decode_weight;
  auto& terms = result.terms;
  terms[Term::wait] =
      std::max({tuning.backlog_weight * backlog_s, memory_s, adapter.seconds,
                tuning.slot_wait_weight * batch.seconds, tuning.overdue_weight * late_s});
  // A prefill engine has no answers to stall.
  const double stalled = request.stage == Stage::whole ? requests : 0;
  terms[Term::prefill] =
      is_handed_over ? 0 : charged_s * (1 + stall_weight * stalled + fleet_weight);
  terms[Term::transfer] = result.transfer;
  terms[Term::decode] =
      (kStepsToFirstToken + tuning.own_decode_weight * request.answer.tokens) * result.step_after *
      (1 + tuning.spread_per_request * std::min(requests, tuning.spread_requests)) *
      suspected_slowdown(engine, learned, result.step_before, now);
  terms[Term::others] = others_weight * shared_steps * (result.step_after - result.step_before);
  terms[Term::too_large] = is_too_large ? kLastResortSeconds : 0;
  terms[Term::crowding] = admission.wait_s;
  terms[Term::adapter] = swaps ? swap_cost(request, engine.adapters, learned) : 0;
  result.cost = std::accumulate(terms.begin(), terms.end(), 0.0);
  return result;
}

}  // namespace warmroute::automatic
