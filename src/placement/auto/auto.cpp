#include "placement/auto/auto.h"

#include <algorithm>

#include "cache_index/index.h"
#include "placement/auto/contenders.h"
#include "placement/auto/pace.h"
#include "placement/decision_trace.h"
#include "placement/policies/cache_policy.h"
#include "placement/policies/prefix_index.h"

namespace warmroute {
namespace automatic {
namespace {

// The queue is ordered by arrival plus this many times a request's work.
constexpr double kWorkHandicap = 5;
// These two are multiples of the first token's goal. A request that has missed it gives way to
// those that still can meet it; one that has waited long has room kept for it.
constexpr double kMissedHandicap = 5;
constexpr double kClaimAfter = 15;
// Only this many of the cheapest engines have their running answers looked at.
constexpr size_t kShortlist = 8;
constexpr uint64_t kNeglectedAfterRounds = 8;
constexpr double kLongestHoldSeconds = 1;
constexpr double kLongestHandicapSeconds = 3600;
// Tokens in CPU memory or storage are loaded faster than they are computed, but not for free.
constexpr double kOffloadedWorth = 0.75;

constexpr ScoreScale kCostScale{"the delay to this request and to others, in weighted seconds"};

struct Offer {
  size_t engine;  // among the candidates
  Quote terms;
};

void show_cost(const RequestFacts& facts, const Offer& offer, bool is_floor) {
  if (facts.trace == nullptr) return;
  facts.trace->scale = kCostScale;
  facts.trace->rows[offer.engine].score = Score{offer.terms.cost, is_floor};
}

void remark(const RequestFacts& facts, std::string_view text) {
  if (facts.trace != nullptr) facts.trace->remark = text;
}

class Auto : public CachePolicy {
 public:
  explicit Auto(const PolicyContext& context)
      : CachePolicy(context.kv_index), text_index_(context.prefix_index) {}

  Needs needs() const override { return {.prompt = PromptNeed::tokens_or_text, .priority = true}; }

  void look_up(RequestFacts& facts, const Candidates& candidates, TimePoint now) const override {
    if (facts.blocks) return CachePolicy::look_up(facts, candidates, now);
    text_index_->look_up(facts, candidates);
  }

  void remember(const RequestFacts& facts, const Engine& engine, std::optional<uint32_t> rank,
                TimePoint now) const override {
    if (facts.blocks) return CachePolicy::remember(facts, engine, rank, now);
    text_index_->record(facts.text, engine);
  }

  Decision choose(const RequestFacts& facts, const Candidates& candidates, TimePoint now) override {
    const Rewind rewind(facts, contenders_);
    begin_review(now);
    weigh(facts, {});
    return send_to(best_offer(facts, candidates, false, now).engine, facts, candidates);
  }

  void begin_review(TimePoint /*now*/) override { ++review_; }

  Decision choose_or_hold(const RequestFacts& facts, const Candidates& candidates, Duration waited,
                          TimePoint now) override {
    const Rewind rewind(facts, contenders_);
    weigh(facts, waited);
    const auto [best, terms] = best_offer(facts, candidates, experience_.timing.is_trusted(), now);
    if (terms.hold <= 0) {
      const size_t warm = idle_home_or(best, facts, candidates, now);
      const size_t chosen = neglected_or(warm, facts, candidates, now);
      if (warm != best) remark(facts, "A prompt stays on an idle engine that holds most of it.");
      if (chosen != warm) remark(facts, "An engine that has long been idle gets a turn.");
      return send_to(chosen, facts, candidates);
    }

    const Decision hold{.engine = best,
                        .kind = Decision::Kind::hold,
                        .review_at = now + from_seconds(std::min(terms.hold, kLongestHoldSeconds))};
    if (is_dry_run(facts)) return hold;
    const bool is_old = job_.waited_s > kClaimAfter * experience_.goal().first_token;
    EngineEstimate& estimate = *estimate_of(*candidates[best].engine, now);
    estimate.read_report(*candidates[best].engine, now);
    Claims& claims = estimate.claims;
    const int64_t priority = is_old ? INT64_MIN : facts.priority;
    if (priority <= claims.priority) {
      claims = {review_, priority, claims.requests + 1, claims.tokens + job_.prompt_tokens,
                claims.prefill_s + terms.prefill};
    }
    return hold;
  }

  Duration handicap(const RequestFacts& facts, const Candidates& candidates,
                    Duration waited) override {
    weigh(facts, waited);
    double cached = 0;
    for (const Candidate& candidate : candidates) {
      cached = std::max(cached, cached_tokens(facts, *candidate.engine));
    }
    const Rates rates = experience_.timing.rates();
    const double prefill_s = rates.prefill_s(Prefill::of(job_.prompt_tokens, cached));
    const double decode_s = job_.prompt_tokens * job_.answer.tokens * rates.context_token;
    const double goal_s = experience_.goal().first_token;
    const double missed_s = job_.waited_s + prefill_s > goal_s ? kMissedHandicap * goal_s : 0;
    return from_seconds(
        std::min(kWorkHandicap * (prefill_s + decode_s) + missed_s, kLongestHandicapSeconds));
  }

  // Straight after the choice, so `job_` is this request's.
  std::unique_ptr<Flight> follow(const RequestFacts& facts, const Engine& engine,
                                 TimePoint now) override {
    const std::shared_ptr<EngineEstimate>& estimate = estimate_of(engine, now);
    estimate->read_report(engine, now);
    estimate->last_turn = ++turn_;
    const Prefill prefill = Prefill::of(job_.prompt_tokens, cached_tokens(facts, engine));
    count_turnover(*estimate, prefill.tokens);
    return std::make_unique<JobFlight>(facts, job_, prefill, estimate, experience_, now);
  }

 private:
  void weigh(const RequestFacts& facts, Duration waited) {
    job_.is_tokenized = facts.blocks != nullptr;
    job_.priority = facts.priority;
    job_.waited_s = to_seconds(waited);
    const double scale = facts.blocks ? 1 : experience_.tokens_per_guess;
    job_.prompt_tokens = std::max(1.0, std::round(facts.prompt_tokens * scale));
    find_landmarks(facts, job_.prompt_tokens, job_.landmarks);
    job_.pooled_tokens = experience_.prompts.pooled_tokens(job_.landmarks);
    job_.answer = facts.splittable ? experience_.answers.expect(job_.landmarks, job_.prompt_tokens)
                                   : Answer{};
  }

  double cached_tokens(const RequestFacts& facts, const Engine& engine) const {
    double matched = facts.matched_on(engine);
    if (matched == 0) return 0;
    if (!facts.blocks) {
      matched *= job_.prompt_tokens / facts.text.back().end;
    } else if (engine.slot < facts.match_details.size()) {
      matched = std::lerp(facts.match_details[engine.slot].gpu_tokens, matched, kOffloadedWorth);
    }
    return std::min(matched, job_.prompt_tokens - 1);
  }

  const std::shared_ptr<EngineEstimate>& estimate_of(const Engine& engine, TimePoint now) {
    if (engine.slot >= estimates_.size()) estimates_.resize(engine.slot + 1);
    std::shared_ptr<EngineEstimate>& estimate = estimates_[engine.slot];
    if (!estimate || estimate->serial != engine.serial) {
      estimate = std::make_shared<EngineEstimate>();
      estimate->serial = engine.serial;
      estimate->read_report(engine, now);
    }
    if (estimate->claims.review != review_) estimate->claims = {review_};
    return estimate;
  }

  // Each time that the fleet's memory has been filled, what came before counts half.
  void count_turnover(EngineEstimate& engine, double tokens) {
    const double fills =
        tokens / (engine.capacity_tokens > 0 ? engine.capacity_tokens
                                             : index().settings().default_capacity_tokens);
    engine.turnover += fills;
    turnover_ += fills;
    if (turnover_ < static_cast<double>(estimates_.size())) return;
    turnover_ /= 2;
    for (const auto& estimate : estimates_) {
      if (estimate) estimate->turnover /= 2;
    }
  }

  // Misses only add to a cost, so the search ends at the first engine that cannot win.
  Offer best_offer(const RequestFacts& facts, const Candidates& candidates, bool may_hold,
                   TimePoint now) {
    offers_.clear();
    auto cheaper = [](const Offer& a, const Offer& b) { return a.terms.cost < b.terms.cost; };
    for (size_t index : contenders_.pick(facts, candidates)) {
      const Engine& engine = *candidates[index].engine;
      const Offer offer{index, quote(job_, cached_tokens(facts, engine), *estimate_of(engine, now),
                                     engine.in_flight(), experience_, now)};
      show_cost(facts, offer, /*is_floor=*/true);
      if (offers_.size() == kShortlist) {
        if (!cheaper(offer, offers_.back())) continue;
        offers_.pop_back();
      }
      offers_.insert(std::ranges::upper_bound(offers_, offer, cheaper), offer);
    }
    const Offer* best = nullptr;
    for (Offer& offer : offers_) {
      if (best != nullptr && !cheaper(offer, *best)) break;
      add_misses(offer.terms, job_, *estimate_of(*candidates[offer.engine].engine, now),
                 experience_, may_hold, now);
      show_cost(facts, offer, /*is_floor=*/false);
      if (best == nullptr || cheaper(offer, *best)) best = &offer;
    }
    return *best;
  }

  // A cache is certain where a difference of speed is only learnt, so a prompt does not leave an
  // idle engine that holds most of it.
  size_t idle_home_or(size_t best, const RequestFacts& facts, const Candidates& candidates,
                      TimePoint now) {
    double most = std::max(cached_tokens(facts, *candidates[best].engine), job_.prompt_tokens / 2);
    for (size_t i : contenders_.last_picked()) {
      const Engine& engine = *candidates[i].engine;
      if (engine.in_flight() > 0) continue;
      const double cached = cached_tokens(facts, engine);
      if (cached <= most || estimate_of(engine, now)->failures_in_a_row > 0) continue;
      most = cached;
      best = i;
    }
    return best;
  }

  // An engine that is thought slow would never show otherwise. So each is looked at in turn, and
  // one that has long been idle gets a request that loses no cache by it.
  size_t neglected_or(size_t best, const RequestFacts& facts, const Candidates& candidates,
                      TimePoint now) {
    const size_t index = turn_ % candidates.size();
    const Engine& engine = *candidates[index].engine;
    const EngineEstimate& estimate = *estimate_of(engine, now);
    const bool is_neglected =
        engine.in_flight() == 0 && estimate.failures_in_a_row == 0 &&
        turn_ - estimate.last_turn >= kNeglectedAfterRounds * candidates.size();
    const bool fits =
        estimate.capacity_tokens == 0 || 2 * job_.prompt_tokens < estimate.capacity_tokens;
    // A popular start is worth copying, and most of it is pooled.
    const bool loses_cache = cached_tokens(facts, *candidates[best].engine) >
                             std::max(cached_tokens(facts, engine), 2 * job_.pooled_tokens);
    return is_neglected && fits && !loses_cache ? index : best;
  }

  Decision send_to(size_t index, const RequestFacts& facts, const Candidates& candidates) {
    const Engine& engine = *candidates[index].engine;
    const bool is_warm = 2 * cached_tokens(facts, engine) >= job_.prompt_tokens;
    return {.engine = index,
            .reason = is_warm ? "prefix" : "least_loaded",
            .rank = rank_for(facts, engine)};
  }

  const std::shared_ptr<PrefixIndex> text_index_;
  Experience experience_;
  std::vector<std::shared_ptr<EngineEstimate>> estimates_;  // by slot
  std::vector<Offer> offers_;
  Contenders contenders_;
  Job job_;  // the request last weighed
  uint64_t review_ = 0;
  uint64_t turn_ = 0;
  double turnover_ = 0;  // of all engines
};

}  // namespace
}  // namespace automatic

std::unique_ptr<Policy> make_auto(const PolicyContext& context, std::string_view /*model*/) {
  return std::make_unique<automatic::Auto>(context);
}

}  // namespace warmroute
