#include "placement/auto/split.h"

namespace warmroute::automatic {
namespace {

// Its prefill is too short to disturb the engine's other answers.
bool is_warm_turn(const Bidding& bidding, const RequestEstimate& request, const Engine& engine) {
  const double cached = bidding.cached_tokens(request, engine);
  return 2 * cached >= request.prompt_tokens &&
         bidding.learned.timing.rates().prefill_s(request.prefill(cached)) <
             bidding.learned.tuning.warm_turn_paces * request.goal.per_token;
}

}  // namespace

// The legs are chosen apart. The decode leg goes first, since the prefill leg's risk of a late
// first token includes the transfer.
std::optional<Split> best_split(const Bidding& bidding, const RequestEstimate& request,
                                const Roles& roles) {
  const RequestFacts& facts = bidding.query.facts;
  if (!facts.generates || facts.stage != Stage::whole) return std::nullopt;
  std::optional<Split> best;
  for (const Roles::Team& team : roles.teams) {
    if (facts.has_several_sequences && !team.splits_everything) continue;
    const Offer decode =
        bidding.best_offer(request.as_leg(Stage::decode, 0), bidding.sample(team.decode));
    if (!team.splits_everything && is_warm_turn(bidding, request, bidding.engine(decode.engine)))
      continue;
    const double later_s = decode.quote.transfer + kStepsToFirstToken * decode.quote.step_after;
    const Split split{
        bidding.best_offer(request.as_leg(Stage::prefill, later_s), bidding.sample(team.prefill)),
        decode};
    if (!best || split.cost() < best->cost()) best = split;
  }
  return best;
}

bool is_better(const Split& split, const Offer& whole, const Bidding& bidding,
               const RequestEstimate& request) {
  const Tuning& tuning = bidding.learned.tuning;
  // A cost shows an engine's own backlog, but not the requests that are held for it. The wait so
  // far stands for those.
  if (split.prefill.quote.hold > 0)
    return split.cost() + tuning.held_split_weight * request.waited_s < whole.quote.cost;
  // Only a split can show that transfers have become faster, so a long prompt now and then tries.
  const bool is_probe =
      bidding.rounds_unused(bidding.engine(split.prefill.engine)) >= tuning.probe_rounds &&
      split.decode.quote.hold <= 0 && whole.quote.prefill > request.goal.per_token;
  return is_probe || split.cost() < whole.quote.cost;
}

double busy_share(const Roles& roles) {
  double engines = 0, busy = 0;
  for (const Roles::Team& team : roles.teams) {
    for (const Candidate& candidate : team.prefill) {
      ++engines;
      busy += candidate.engine->in_flight() > 0 ? 1 : 0;
    }
  }
  return busy / engines;
}

}  // namespace warmroute::automatic
