#include "placement/auto/bidding.h"

#include <algorithm>

#include "placement/auto/pace.h"
#include "placement/auto/sample.h"

namespace warmroute::automatic {
namespace {

// Only this many of the cheapest engines have their running answers looked at.
constexpr size_t kShortlist = 8;

constexpr ScoreScale kCostScale{
    .meaning = "the delay to this request and to others, in weighted seconds", .terms = kCostTerms};

}  // namespace

void Bidding::show_cost(const Offer& offer, bool is_floor) const {
  DecisionTrace* trace = query.facts.trace;
  if (trace == nullptr) return;
  trace->scale = kCostScale;
  trace->rows[offer.engine].score = Score{offer.quote.cost, is_floor, offer.quote.terms};
}

double Bidding::cached_tokens(const RequestEstimate& request, const Engine& engine) const {
  const RequestFacts& facts = query.facts;
  double matched = facts.matched_on(engine);
  if (matched == 0) return 0;
  if (!facts.blocks) {
    matched *= request.prompt_tokens / facts.text.back().end;
    if (request.earlier && request.earlier->was_evicted)
      matched = std::min(matched, request.pooled_tokens);
  } else if (engine.slot < facts.match_details.size()) {
    matched = std::lerp(facts.match_details[engine.slot].gpu_tokens, matched,
                        learned.tuning.offloaded_worth);
  }
  return std::min(matched, request.prompt_tokens - 1);
}

double Bidding::rounds_unused(const Engine& engine) const {
  const uint64_t rounds =
      (placements - estimate_of(engine).last_placement) / query.candidates.size();
  return static_cast<double>(rounds);
}

// The wait is added so that a held request sees another sample of a large pool at each offer.
std::vector<size_t> Bidding::sample(const Candidates& among) const {
  if (among.empty()) return {};
  const auto waited_ms = query.waited.value_or(Duration()) / std::chrono::milliseconds(1);
  std::vector<size_t> engines = sample_engines(query.facts, among, rotation + waited_ms);
  if (&among == &query.candidates) return engines;
  for (size_t& index : engines) index = reindex(index, among, query.candidates);
  return engines;
}

OtherLoad Bidding::other_load(const Engine& engine) const {
  const uint32_t in_flight = engine.in_flight();
  const double untracked = in_flight - std::min(in_flight, estimate_of(engine).requests);
  OtherLoad load{untracked, untracked * learned.prompt_tokens};
  for (const auto& [slot, priority, demand] : query.reservations) {
    if (slot != engine.slot || priority >= query.facts.priority) continue;
    ++load.requests;
    load.tokens += demand.tokens;
    load.prefill_s += demand.prefill_s;
  }
  return load;
}

// Misses only add to a cost, so the search ends at the first engine that cannot win.
Offer Bidding::best_offer(const RequestEstimate& request, std::span<const size_t> engines) const {
  std::vector<Offer> offers;
  offers.reserve(kShortlist);
  auto cheaper = [](const Offer& a, const Offer& b) { return a.quote.cost < b.quote.cost; };
  for (size_t index : engines) {
    const Engine& engine = *query.candidates[index].engine;
    const Offer offer{index, quote_for(request, cached_tokens(request, engine), estimate_of(engine),
                                       other_load(engine), learned, query.now)};
    show_cost(offer, /*is_floor=*/true);
    if (offers.size() == kShortlist) {
      if (!cheaper(offer, offers.back())) continue;
      offers.pop_back();
    }
    offers.insert(std::ranges::upper_bound(offers, offer, cheaper), offer);
  }
  const bool may_delay = request.may_be_delayed && learned.timing.is_trusted();
  // Once no engine with room can win, the request waits, and it matters little for which.
  auto must_wait = [&](const Offer& offer) { return query.waited && offer.quote.hold > 0; };
  if (std::ranges::all_of(offers, must_wait)) return offers.front();
  const Offer* best = nullptr;
  for (Offer& offer : offers) {
    if (best != nullptr && !cheaper(offer, *best)) break;
    if (best != nullptr && must_wait(*best) && std::all_of(&offer, &offers.back() + 1, must_wait))
      break;
    // A conversation that has no room has its wait already.
    const bool may_hold = may_delay && !offer.quote.is_crowded;
    add_misses(offer.quote, request, estimate_of(*query.candidates[offer.engine].engine), learned,
               may_hold, query.now);
    show_cost(offer, /*is_floor=*/false);
    if (best == nullptr || cheaper(offer, *best)) best = &offer;
  }
  return *best;
}

}  // namespace warmroute::automatic
