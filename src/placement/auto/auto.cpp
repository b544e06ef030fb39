#include "placement/auto/auto.h"

#include <algorithm>

#include "cache_index/index.h"
#include "placement/auto/peers.h"
#include "placement/auto/split.h"
#include "placement/decision_trace.h"
#include "placement/policies/rank_shares.h"
#include "placement/policies/rotation.h"

namespace warmroute {
namespace automatic {
namespace {

constexpr double kLongestHoldSeconds = 1;

TimePoint room_after(double hold_s, TimePoint now) {
  return hold_s > 0 ? now + from_seconds(std::min(hold_s, kLongestHoldSeconds)) : TimePoint::min();
}

void remark(const RequestFacts& facts, std::string_view text) {
  if (facts.trace != nullptr) facts.trace->remark = text;
}

class Auto : public Policy {
 public:
  explicit Auto(const PolicyContext& context)
      : Policy({.prompt = PromptNeed::tokens_or_text, .priority = true},
               {context.kv_index, context.prefix_index}),
        boards_(context.load_boards),
        roles_(context.settings),
        learned_(context.tuning) {
    learned_.default_capacity_tokens =
        static_cast<double>(context.kv_index->settings().default_capacity_tokens);
  }

  void sync(const Query& query) override {
    learned_.conversations.expire(query.now);
    roles_.turn_to(query.candidates);
    const Roles* roles = roles_.roles();
    sync_engines(query, whole_servers(query));
    if (roles == nullptr) return;
    for (const Roles::Team& team : roles->teams) {
      sync_engines(query, team.prefill);
      sync_engines(query, team.decode);
    }
  }

  Decision choose(const Query& query) const override {
    const Bidding bids = bidding(query);
    const RequestEstimate request = weigh(query);
    const std::vector<size_t> engines = bids.sample(whole_servers(query));
    const std::optional<Split> split =
        has_teams() ? best_split(bids, request, *roles_.roles()) : std::nullopt;
    if (engines.empty() && !split) {
      using enum Decision::Kind;
      return {.kind = roles_.roles()->has_prefill_engines ? no_decode_engine : no_prefill_engine};
    }
    if (!engines.empty()) {
      const Offer whole = bids.best_offer(request, engines);
      if (!split || !is_better(*split, whole, bids, request))
        return decide_whole(query, request, whole, engines);
    }
    bids.show_cost(split->decode, /*is_floor=*/false);
    remark(query.facts, "The request is split, and each engine shows the cost of its own leg.");
    const auto& [prefill, decode] = *split;
    return {.engine = decode.engine,
            .reason = "split",
            .prefill_engine = prefill.engine,
            .handoff = Handoff::transparent,
            .rank = ranks_.choose(query.facts, *query.candidates[prefill.engine].engine),
            .decode_rank = ranks_.choose(query.facts, *query.candidates[decode.engine].engine),
            .room_at = room_after(std::max(prefill.quote.hold, decode.quote.hold), query.now)};
  }

  std::unique_ptr<Flight> commit(const Query& query, const Decision& decision) override {
    ++placements_;
    if (has_teams()) learned_.adjust_split_price(busy_share(*roles_.roles()));
    rotation_.move_past(query.candidates, rotation_.next(query.candidates));
    if (!decision.prefill_engine) return begin_flight(query, decision, weigh(query));
    return begin_flight(query, {.engine = *decision.prefill_engine, .rank = decision.rank},
                        weigh(query).as_leg(Stage::prefill, 0));
  }

  std::unique_ptr<Flight> commit_decode(const Query& query, const Decision& decision,
                                        Flight* prefill) override {
    const Engine& first = *query.candidates[*decision.prefill_engine].engine;
    const double prefill_s = bidding(query).estimate_of(first).backlog.seconds(query.now);
    auto decode = begin_flight(query, {.engine = decision.engine, .rank = decision.decode_rank},
                               weigh(query).as_leg(Stage::decode, prefill_s));
    static_cast<TrackedFlight*>(prefill)->hand_over_to(*decode);
    return decode;
  }

  Demand demand(const Query& query) const override {
    const Bidding bids = bidding(query);
    const RequestEstimate request = weigh(query);
    double cached = 0;
    for (const Candidate& candidate : query.candidates) {
      cached = std::max(cached, bids.cached_tokens(request, *candidate.engine));
    }
    const Rates rates = learned_.timing.rates();
    const Tuning& tuning = learned_.tuning;
    const double prefill_s = rates.prefill_s(request.prefill(cached));
    const double decode_s = request.context_tokens() * request.answer.tokens * rates.context_token;
    // A request that can no longer meet its goal gives way to those that can.
    const double goal_s = request.goal.first_token;
    const bool has_missed = request.waited_s + prefill_s > goal_s;
    return {.tokens = request.prompt_tokens,
            .prefill_s = prefill_s,
            .handicap_s = tuning.work_handicap * (prefill_s + decode_s) +
                          (has_missed ? tuning.missed_handicap * goal_s : 0),
            .reserves_after_s = tuning.reserve_after_s};
  }

  std::optional<EngineTiming> timing() const override {
    if (!learned_.timing.is_trusted()) return std::nullopt;
    // The rates and the engines' factors are learnt together, so only their products mean much.
    double slowness = 0, capacity = 0;
    for (const auto& engine : learned_.engines) {
      if (!engine) continue;
      slowness += engine->slowness[0] / learned_.engine_count;
      capacity += engine->capacity_tokens / learned_.engine_count;
    }
    const Rates rates = learned_.timing.rates(slowness);
    return EngineTiming{rates.latency,       rates.step,         rates.context_token,
                        rates.prefill_token, rates.prefill_pair, capacity};
  }

 private:
  Bidding bidding(const Query& query) const {
    return {query, learned_, rotation_.next(query.candidates), placements_};
  }

  void sync_engines(const Query& query, const Candidates& among) {
    for (size_t index : bidding(query).sample(among)) {
      const Engine& engine = *query.candidates[index].engine;
      if (engine.slot >= learned_.engines.size()) learned_.engines.resize(engine.slot + 1);
      std::shared_ptr<EngineEstimate>& estimate = learned_.engines[engine.slot];
      const bool is_new = !estimate || estimate->serial != engine.serial;
      if (is_new) {
        learned_.engine_count += estimate ? 0 : 1;
        estimate = std::make_shared<EngineEstimate>();
        estimate->serial = engine.serial;
        estimate->slot = engine.slot;
        estimate->slowness = Slowness(learned_.tuning);
        estimate->board = boards_->of(engine);
      }
      catch_up(*estimate, learned_.timing, query.now);
      // `commit` reads the reports too, but is not called while every request waits.
      if (is_new || query.waited > Duration()) estimate->read_report(engine, query.now);
    }
  }

  bool has_teams() const { return roles_.roles() != nullptr && !roles_.roles()->teams.empty(); }

  // A leg of another policy's plan, or a request with nothing to split, can go to any engine.
  const Candidates& whole_servers(const Query& query) const {
    const Roles* roles = roles_.roles();
    const bool fits_any = !query.facts.generates || query.facts.stage != Stage::whole;
    return roles == nullptr || (fits_any && roles->whole.empty()) ? query.candidates : roles->whole;
  }

  Decision decide_whole(const Query& query, const RequestEstimate& request, const Offer& best,
                        std::span<const size_t> engines) const {
    const RequestFacts& facts = query.facts;
    Decision decision{.engine = best.engine, .room_at = room_after(best.quote.hold, query.now)};
    if (best.quote.hold <= 0) {
      const size_t warm = idle_holder_or(best.engine, query, request, engines);
      decision.engine = probed_or(warm, query, request, engines);
      if (warm != best.engine)
        remark(facts, "A prompt stays on an idle engine that holds most of it.");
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

  std::unique_ptr<TrackedFlight> begin_flight(const Query& query, const Decision& leg,
                                              RequestEstimate request) {
    const Engine& engine = *query.candidates[leg.engine].engine;
    const std::shared_ptr<EngineEstimate>& estimate = learned_.engines[engine.slot];
    estimate->read_report(engine, query.now);
    estimate->last_placement = placements_;
    ranks_.commit(query, leg);
    const double cached = bidding(query).cached_tokens(request, engine);
    const Prefill prefill = request.prefill(cached);
    const Rates rates = learned_.timing.rates();
    Conversations& conversations = learned_.conversations;
    if (conversations.admission(request, cached, *estimate, rates, query.now).is_crowded)
      conversations.count_rotation(rates.prefill_s(prefill), learned_.engine_count, query.now);
    return std::make_unique<TrackedFlight>(query.facts, std::move(request), prefill, estimate,
                                           learned_, query.now);
  }

  // Names the cache or the load only if the chosen engine is the best by that measure.
  std::string_view reason_for(const Engine& chosen, const Query& query,
                              const RequestEstimate& request,
                              std::span<const size_t> engines) const {
    const Bidding bids = bidding(query);
    auto all = [&](auto holds) {
      return std::ranges::all_of(engines,
                                 [&](size_t i) { return holds(*query.candidates[i].engine); });
    };
    const double cached = bids.cached_tokens(request, chosen);
    auto holds_no_more = [&](const Engine& other) {
      return bids.cached_tokens(request, other) <= cached;
    };
    if (2 * cached >= request.prompt_tokens && all(holds_no_more)) return "prefix";
    const uint32_t load = chosen.in_flight();
    auto has_no_less_load = [&](const Engine& other) { return other.in_flight() >= load; };
    return load == 0 || all(has_no_less_load) ? "least_loaded" : "lowest_cost";
  }

  RequestEstimate weigh(const Query& query) const {
    const RequestFacts& facts = query.facts;
    const double scale = facts.blocks ? 1 : learned_.tokens_per_guess;
    RequestEstimate request{.prompt_tokens = std::max(1.0, std::round(facts.prompt_tokens * scale)),
                            .prompts = static_cast<double>(facts.prompts),
                            .sequences = static_cast<double>(facts.prompts) * facts.choices,
                            .is_tokenized = facts.blocks != nullptr,
                            .may_be_delayed = query.waited && !query.is_due,
                            .priority = facts.priority,
                            .adapter = facts.adapter,
                            .waited_s = to_seconds(query.waited.value_or(Duration())),
                            .goal = learned_.goal(facts.goal)};
    request.has_roles = has_teams();
    request.checkpoints = find_checkpoints(facts, request.prompt_tokens);
    request.pooled_tokens =
        learned_.prompts.pooled_tokens(request.checkpoints, learned_.tuning.popular_users);
    request.adapter_needs_engines =
        facts.adapter != 0 && learned_.needs_more_engines(facts.adapter);
    if (!facts.generates) return request;
    request.earlier = learned_.conversations.earlier_turn(request);
    request.answer = learned_.answers.expect(
        request.prompt_tokens / request.prompts,
        request.earlier ? std::optional(request.earlier->answer_tokens) : std::nullopt);
    if (facts.max_tokens > 0U)
      request.answer.tokens = std::min<double>(request.answer.tokens, *facts.max_tokens);
    return request;
  }

  // A prompt stays on an idle engine that holds most of it, even if another seems faster: the cache
  // hit is certain, while the difference in speed is only an estimate. An engine that has slowed
  // down is the exception.
  size_t idle_holder_or(size_t best, const Query& query, const RequestEstimate& request,
                        std::span<const size_t> engines) const {
    const Bidding bids = bidding(query);
    double most = std::max(bids.cached_tokens(request, *query.candidates[best].engine),
                           learned_.tuning.idle_holder_share * request.prompt_tokens);
    for (size_t index : engines) {
      const Engine& engine = *query.candidates[index].engine;
      const double cached = bids.cached_tokens(request, engine);
      if (engine.in_flight() > 0 || cached <= most || bids.estimate_of(engine).slowness.is_slowed())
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
    const Bidding bids = bidding(query);
    const Tuning& tuning = learned_.tuning;
    const Engine& chosen = *query.candidates[best].engine;
    if (request.adapter != 0) return best;  // it would have to be loaded there
    const double cached = bids.cached_tokens(request, chosen);
    for (size_t index : engines) {
      const Engine& engine = *query.candidates[index].engine;
      const EngineEstimate& estimate = bids.estimate_of(engine);
      const bool is_alike = estimate.slowness.is_about_as_fast_as(bids.estimate_of(chosen).slowness,
                                                                  tuning.alike_speeds);
      const double due = is_alike ? 1 : tuning.probe_rounds;
      if (engine.in_flight() > 0 || bids.rounds_unused(engine) < due) continue;
      const bool fits =
          estimate.capacity_tokens == 0 || 2 * request.prompt_tokens < estimate.capacity_tokens;
      // Losing a prefix that many requests share does not count, as it is worth copying anyway.
      const bool loses_cache =
          cached > std::max(bids.cached_tokens(request, engine), 2 * request.pooled_tokens);
      if (fits && !loses_cache) return index;
    }
    return best;
  }

  const std::shared_ptr<LoadBoards> boards_;
  RoleCache roles_;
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
