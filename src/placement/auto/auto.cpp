#include "placement/auto/auto.h"

#include <algorithm>

#include "cache_index/index.h"
#include "placement/auto/pace.h"
#include "placement/auto/peers.h"
#include "placement/auto/sample.h"
#include "placement/decision_trace.h"
#include "placement/policies/rank_shares.h"
#include "placement/policies/rotation.h"

namespace warmroute {
namespace automatic {
namespace {

// Only this many of the cheapest engines have their running answers looked at.
constexpr size_t kShortlist = 8;
// An idle engine is probed after this many requests for each engine of the pool. A probe of one
// that has slowed down costs its client more, so it takes more rounds, or else the time below as
// well.
constexpr uint64_t kProbeAfterRounds = 8;
constexpr uint64_t kProbeSlowedAfterRounds = 24;
constexpr Duration kProbeSlowedAfter = std::chrono::seconds(15);
constexpr double kLongestHoldSeconds = 1;
// Tokens in CPU memory or storage are loaded faster than they are computed, but not for free.
constexpr double kOffloadedWorth = 0.75;

constexpr ScoreTerm kCostTerms[] = {
    {"wait", "the wait for the engine's queued prefill or for its memory"},
    {"prefill", "computing the uncached part of the prompt, with what that stalls and evicts"},
    {"decode", "generating the answer at the engine's speed and load"},
    {"others", "slowing the answers that are running"},
    {"goals", "the risk that this request or others miss their latency goals"},
    {"too_large", "a prompt that is larger than the engine's memory"},
};
constexpr ScoreScale kCostScale{
    .meaning = "the delay to this request and to others, in weighted seconds", .terms = kCostTerms};

struct Offer {
  size_t engine;  // among the candidates
  Quote terms;
};

void show_cost(const RequestFacts& facts, const Offer& offer, bool is_floor) {
  if (facts.trace == nullptr) return;
  facts.trace->scale = kCostScale;
  const CostTerms& parts = offer.terms.parts;
  const double goals = offer.terms.cost - parts.sum();
  facts.trace->rows[offer.engine].score =
      Score{offer.terms.cost,
            is_floor,
            {parts.wait, parts.prefill, parts.decode, parts.others, goals, parts.too_large}};
}

void remark(const RequestFacts& facts, std::string_view text) {
  if (facts.trace != nullptr) facts.trace->remark = text;
}

double cached_tokens(const RequestFacts& facts, const RequestEstimate& request,
                     const Engine& engine) {
  double matched = facts.matched_on(engine);
  if (matched == 0) return 0;
  if (!facts.blocks) {
    matched *= request.prompt_tokens / facts.text.back().end;
  } else if (engine.slot < facts.match_details.size()) {
    matched = std::lerp(facts.match_details[engine.slot].gpu_tokens, matched, kOffloadedWorth);
  }
  return std::min(matched, request.prompt_tokens - 1);
}

// Names the cache or the load only if the chosen engine is the best by that measure.
std::string_view reason_for(const Engine& chosen, const Query& query,
                            const RequestEstimate& request, std::span<const size_t> engines) {
  auto all = [&](auto holds) {
    return std::ranges::all_of(engines,
                               [&](size_t i) { return holds(*query.candidates[i].engine); });
  };
  const double cached = cached_tokens(query.facts, request, chosen);
  auto holds_no_more = [&](const Engine& other) {
    return cached_tokens(query.facts, request, other) <= cached;
  };
  if (2 * cached >= request.prompt_tokens && all(holds_no_more)) return "prefix";
  const uint32_t load = chosen.in_flight();
  auto has_no_less_load = [&](const Engine& other) { return other.in_flight() >= load; };
  return load == 0 || all(has_no_less_load) ? "least_loaded" : "lowest_cost";
}

class Auto : public Policy {
 public:
  explicit Auto(const PolicyContext& context)
      : Policy({.prompt = PromptNeed::tokens_or_text, .priority = true},
               {context.kv_index, context.prefix_index}),
        boards_(context.load_boards) {
    learned_.default_capacity_tokens =
        static_cast<double>(context.kv_index->settings().default_capacity_tokens);
  }

  void sync(const Query& query) override {
    for (size_t index : sample(query)) {
      const Engine& engine = *query.candidates[index].engine;
      if (engine.slot >= learned_.engines.size()) learned_.engines.resize(engine.slot + 1);
      std::shared_ptr<EngineEstimate>& estimate = learned_.engines[engine.slot];
      const bool is_new = !estimate || estimate->serial != engine.serial;
      if (is_new) {
        learned_.engine_count += estimate ? 0 : 1;
        estimate = std::make_shared<EngineEstimate>();
        estimate->serial = engine.serial;
        estimate->board = boards_->of(engine);
      }
      catch_up(*estimate, learned_.timing, query.now);
      // `commit` reads the reports too, but is not called while every request waits.
      if (is_new || query.waited > Duration()) estimate->read_report(engine, query.now);
    }
  }

  Decision choose(const Query& query) const override {
    const RequestFacts& facts = query.facts;
    const RequestEstimate request = weigh(query);
    const std::vector<size_t> engines = sample(query);
    const auto [best, terms] = best_offer(query, request, engines);
    Decision decision{.engine = best};
    if (terms.hold > 0) {
      decision.room_at = query.now + from_seconds(std::min(terms.hold, kLongestHoldSeconds));
    } else {
      const size_t warm = idle_holder_or(best, query, request, engines);
      decision.engine = probed_or(warm, query, request, engines);
      if (warm != best) remark(facts, "A prompt stays on an idle engine that holds most of it.");
      if (decision.engine != warm) {
        decision.reason = "idle_turn";
        remark(facts, "An engine that has long been idle gets a turn.");
      }
    }
    const Engine& engine = *query.candidates[decision.engine].engine;
    if (decision.reason.empty()) decision.reason = reason_for(engine, query, request, engines);
    decision.rank = ranks_.choose(facts, engine);
    return decision;
  }

  std::unique_ptr<Flight> commit(const Query& query, const Decision& decision) override {
    const Engine& engine = *query.candidates[decision.engine].engine;
    const std::shared_ptr<EngineEstimate>& estimate = learned_.engines[engine.slot];
    estimate->read_report(engine, query.now);
    estimate->last_placement = ++placements_;
    estimate->last_placed_at = query.now;
    rotation_.move_past(query.candidates, rotation_.next(query.candidates));
    ranks_.commit(query, decision);
    RequestEstimate request = weigh(query);
    const Prefill prefill =
        Prefill::of(request.prompt_tokens, cached_tokens(query.facts, request, engine));
    return std::make_unique<TrackedFlight>(query.facts, std::move(request), prefill, estimate,
                                           learned_, query.now);
  }

  Demand demand(const Query& query) const override {
    const RequestEstimate request = weigh(query);
    double cached = 0;
    for (const Candidate& candidate : query.candidates) {
      cached = std::max(cached, cached_tokens(query.facts, request, *candidate.engine));
    }
    const Rates rates = learned_.timing.rates();
    return {.tokens = request.prompt_tokens,
            .prefill_s = rates.prefill_s(Prefill::of(request.prompt_tokens, cached)),
            .decode_s = request.prompt_tokens * request.answer.tokens * rates.context_token,
            .first_token_goal_s = learned_.goal().first_token};
  }

 private:
  const EngineEstimate& estimate_of(const Engine& engine) const {
    return *learned_.engines[engine.slot];
  }

  // The wait is added so that a held request sees another sample of a large pool at each offer.
  std::vector<size_t> sample(const Query& query) const {
    const auto waited_ms = query.waited.value_or(Duration()) / std::chrono::milliseconds(1);
    return sample_engines(query.facts, query.candidates,
                          rotation_.next(query.candidates) + waited_ms);
  }

  RequestEstimate weigh(const Query& query) const {
    const RequestFacts& facts = query.facts;
    const double scale = facts.blocks ? 1 : learned_.tokens_per_guess;
    RequestEstimate request{.prompt_tokens = std::max(1.0, std::round(facts.prompt_tokens * scale)),
                            .is_tokenized = facts.blocks != nullptr,
                            .waited_s = to_seconds(query.waited.value_or(Duration()))};
    request.checkpoints = find_checkpoints(facts, request.prompt_tokens);
    request.pooled_tokens = learned_.prompts.pooled_tokens(request.checkpoints);
    if (facts.splittable) {
      request.answer = learned_.answers.expect(request.checkpoints, request.prompt_tokens);
    }
    return request;
  }

  OtherLoad other_load(const Query& query, const Engine& engine) const {
    const uint32_t in_flight = engine.in_flight();
    const double untracked = in_flight - std::min(in_flight, estimate_of(engine).requests);
    OtherLoad load{untracked, untracked * learned_.prompt_tokens};
    for (const auto& [slot, priority, demand] : query.reservations) {
      if (slot != engine.slot || priority >= query.facts.priority) continue;
      load = {load.requests + 1, load.tokens + demand.tokens, load.prefill_s + demand.prefill_s};
    }
    return load;
  }

  // Misses only add to a cost, so the search ends at the first engine that cannot win.
  Offer best_offer(const Query& query, const RequestEstimate& request,
                   std::span<const size_t> engines) const {
    std::vector<Offer> offers;
    offers.reserve(kShortlist);
    auto cheaper = [](const Offer& a, const Offer& b) { return a.terms.cost < b.terms.cost; };
    for (size_t index : engines) {
      const Engine& engine = *query.candidates[index].engine;
      const Offer offer{
          index, quote(request, cached_tokens(query.facts, request, engine), estimate_of(engine),
                       other_load(query, engine), learned_, query.now)};
      show_cost(query.facts, offer, /*is_floor=*/true);
      if (offers.size() == kShortlist) {
        if (!cheaper(offer, offers.back())) continue;
        offers.pop_back();
      }
      offers.insert(std::ranges::upper_bound(offers, offer, cheaper), offer);
    }
    const bool may_delay = query.waited && !query.is_owed && learned_.timing.is_trusted();
    // Once no engine with room can win, the request waits, and it matters little for which.
    auto must_wait = [&](const Offer& offer) { return query.waited && offer.terms.hold > 0; };
    if (std::ranges::all_of(offers, must_wait)) return offers.front();
    const Offer* best = nullptr;
    for (Offer& offer : offers) {
      if (best != nullptr && !cheaper(offer, *best)) break;
      if (best != nullptr && must_wait(*best) && std::all_of(&offer, &offers.back() + 1, must_wait))
        break;
      add_misses(offer.terms, request, estimate_of(*query.candidates[offer.engine].engine),
                 learned_, may_delay, query.now);
      show_cost(query.facts, offer, /*is_floor=*/false);
      if (best == nullptr || cheaper(offer, *best)) best = &offer;
    }
    return *best;
  }

  // A prompt stays on an idle engine that holds most of it, even if another seems faster: the cache
  // hit is certain, while the difference in speed is only an estimate. An engine that has slowed
  // down is the exception.
  size_t idle_holder_or(size_t best, const Query& query, const RequestEstimate& request,
                        std::span<const size_t> engines) const {
    double most = std::max(cached_tokens(query.facts, request, *query.candidates[best].engine),
                           request.prompt_tokens / 2);
    for (size_t index : engines) {
      const Engine& engine = *query.candidates[index].engine;
      const double cached = cached_tokens(query.facts, request, engine);
      if (engine.in_flight() > 0 || cached <= most || estimate_of(engine).slowness.is_slowed())
        continue;
      most = cached;
      best = index;
    }
    return best;
  }

  // An engine that is thought slow gets no requests, and so could never show that it is not. So one
  // that has long been idle is probed with a request that loses no cache hit by going there. Idle
  // engines of about the same speed take turns, or an error in the fit would give one all requests.
  size_t probed_or(size_t best, const Query& query, const RequestEstimate& request,
                   std::span<const size_t> engines) const {
    const Engine& chosen = *query.candidates[best].engine;
    const double cached = cached_tokens(query.facts, request, chosen);
    for (size_t index : engines) {
      const Engine& engine = *query.candidates[index].engine;
      const EngineEstimate& estimate = estimate_of(engine);
      const bool is_costly =
          estimate.slowness.is_slowed() && query.now < estimate.last_placed_at + kProbeSlowedAfter;
      const uint64_t rounds = (placements_ - estimate.last_placement) / query.candidates.size();
      const bool is_alike = estimate.slowness.is_about_as_fast_as(estimate_of(chosen).slowness);
      const uint64_t due = is_alike ? 1 : is_costly ? kProbeSlowedAfterRounds : kProbeAfterRounds;
      if (engine.in_flight() > 0 || rounds < due) continue;
      const bool fits =
          estimate.capacity_tokens == 0 || 2 * request.prompt_tokens < estimate.capacity_tokens;
      // Losing a prefix that many requests share does not count, as it is worth copying anyway.
      const bool loses_cache =
          cached > std::max(cached_tokens(query.facts, request, engine), 2 * request.pooled_tokens);
      if (fits && !loses_cache) return index;
    }
    return best;
  }

  const std::shared_ptr<LoadBoards> boards_;
  LearnedModel learned_;
  Rotation rotation_;
  RankShares ranks_;
  uint64_t placements_ = 0;
};

}  // namespace
}  // namespace automatic

std::unique_ptr<Policy> make_auto(const PolicyContext& context, std::string_view /*model*/) {
  return std::make_unique<automatic::Auto>(context);
}

}  // namespace warmroute
