#include "policy/auto.h"

#include <algorithm>

#include "policy/auto_cost.h"
#include "policy/cache_policy.h"
#include "policy/load.h"
#include "policy/prefix_index.h"

namespace warmroute {
namespace automatic {
namespace {

constexpr double kHandicap = 5;
constexpr double kHandicapDecode = 1;
constexpr double kHoldsPerReview = 32;
constexpr double kClaim = 0;
constexpr double kDoomed = 0;
constexpr double kShortlist = 8;
constexpr double kClaimMemory = 0;
// Tokens in CPU memory or storage are loaded faster than they are computed, but not for free.
constexpr double kOffloadedWorth = 0.75;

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
    begin_review(now);
    return send_to(cheapest(facts, candidates, {}, now).engine, facts, candidates);
  }

  void begin_review(TimePoint /*now*/) override {
    ++review_;
    holds_ = 0;
  }

  Decision choose_or_hold(const RequestFacts& facts, const Candidates& candidates, Duration waited,
                          TimePoint now) override {
    const auto [best, offer] = cheapest(facts, candidates, waited, now);
    const Engine& engine = *candidates[best].engine;

    if (offer.opens_in_s <= 0 || !experience_.timing.is_trusted()) {
      return send_to(best, facts, candidates);
    }
    EngineEstimate& estimate = *estimate_of(engine, now);
    estimate.claimed_s += kClaim * offer.prefill_s;
    estimate.claimed_tokens += kClaimMemory * offer.memory_tokens;
    ++estimate.claims;
    return {.verdict =
                ++holds_ < kHoldsPerReview ? Decision::Verdict::hold : Decision::Verdict::hold_all,
            .review_at = now + from_seconds(std::max(offer.opens_in_s, 0.002))};
  }

  Duration handicap(const RequestFacts& facts, const Candidates& candidates,
                    Duration waited) override {
    weigh(facts);
    double cached = 0;
    for (const Candidate& candidate : candidates) {
      cached = std::max(cached, cached_tokens(facts, *candidate.engine));
    }
    const Rates rates = experience_.timing.rates({});
    const bool doomed =
        to_seconds(waited) + rates.prefill_s(Prefill::of(job_.prompt_tokens, cached)) > 2;
    return from_seconds(doomed * kDoomed +
                        kHandicap * (rates.prefill_s(Prefill::of(job_.prompt_tokens, cached)) +
                                     kHandicapDecode * job_.prompt_tokens * job_.answer.tokens *
                                         rates.context_token));
  }

  // Straight after the choice, so `job_` is this request's.
  std::unique_ptr<Flight> follow(const RequestFacts& facts, const Engine& engine,
                                 TimePoint now) override {
    const std::shared_ptr<EngineEstimate>& estimate = estimate_of(engine, now);
    estimate->read_report(engine, now);
    const Prefill prefill = Prefill::of(job_.prompt_tokens, cached_tokens(facts, engine));
    return std::make_unique<JobFlight>(facts, job_, prefill, estimate, experience_, now);
  }

 private:
  void weigh(const RequestFacts& facts) {
    const double scale = facts.blocks ? 1 : experience_.tokens_per_guess;
    job_.prompt_tokens = std::max(1.0, std::round(facts.prompt_tokens * scale));
    find_landmarks(facts, job_.prompt_tokens, job_.landmarks);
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
    if (std::exchange(estimate->review, review_) != review_) {
      estimate->claimed_s = estimate->claimed_tokens = estimate->claims = 0;
    }
    return estimate;
  }

  Quote quote_from(const Engine& engine, const RequestFacts& facts, TimePoint now) {
    return quote(job_, cached_tokens(facts, engine), *estimate_of(engine, now), engine.in_flight(),
                 experience_, now);
  }

  struct Offer {
    size_t engine;
    Quote quote;
  };

  Offer cheapest(const RequestFacts& facts, const Candidates& candidates, Duration waited,
                 TimePoint now) {
    weigh(facts);
    offers_.clear();
    ++rotation_;
    for (size_t i = 0; i < candidates.size(); ++i) {
      const size_t index = (i + rotation_) % candidates.size();
      offers_.push_back({index, quote_from(*candidates[index].engine, facts, now)});
    }
    Offer best{0, {INFINITY}};
    for (int left = kShortlist; left > 0; --left) {
      Offer& next = *std::ranges::min_element(
          offers_, {}, [](const Offer& offer) { return offer.quote.cost_s; });
      if (next.quote.cost_s >= best.quote.cost_s) break;
      add_pace(next.quote, job_, *estimate_of(*candidates[next.engine].engine, now), experience_,
               to_seconds(waited), now);
      if (next.quote.cost_s < best.quote.cost_s) best = next;
      next.quote.cost_s = INFINITY;
    }
    return best;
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
  size_t rotation_ = 0;
  Job job_;  // the request last weighed
  uint64_t review_ = 0;
  size_t holds_ = 0;
};

}  // namespace
}  // namespace automatic

std::unique_ptr<Policy> make_auto(const PolicyContext& context, std::string_view /*model*/) {
  return std::make_unique<automatic::Auto>(context);
}

}  // namespace warmroute
