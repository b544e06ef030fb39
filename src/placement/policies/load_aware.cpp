#include "placement/policies/load_aware.h"

#include <algorithm>
#include <limits>

#include "placement/decision_trace.h"
#include "placement/policies/affinity.h"
#include "placement/policies/rank_shares.h"
#include "placement/policies/session_ring.h"

namespace warmroute {
namespace {

constexpr ScoreScale kLoadAwareScale{
    .meaning = "the cached share of the prompt, less beta times the relative load",
    .lowest_wins = false};

// Where other engines hold a chat's system prompt too, its own history adds so little to the score
// that one request in flight would outweigh it.
std::optional<size_t> home_of_chat(const RequestFacts& facts, const Candidates& candidates) {
  if (!facts.next_turn) return std::nullopt;
  size_t home = 0;
  uint32_t longest = 0;
  uint32_t second = 0;
  uint32_t fewest_in_flight = UINT32_MAX;
  for (size_t i = 0; i < candidates.size(); ++i) {
    uint32_t matched = facts.matched_on(*candidates[i].engine);
    if (matched > longest) home = i;
    second = std::max(second, std::min(longest, matched));
    longest = std::max(longest, matched);
    fewest_in_flight = std::min(fewest_in_flight, candidates[i].engine->in_flight());
  }
  if (second == 0 || second == longest ||
      far_busier(candidates[home].engine->in_flight(), fewest_in_flight, true)) {
    return std::nullopt;
  }
  return home;
}

class LoadAware : public SessionPolicy {
 public:
  explicit LoadAware(const PolicyContext& context)
      : SessionPolicy({.prompt = PromptNeed::tokens, .session = true}, {context.kv_index}),
        beta_(context.settings.loadaware_beta) {}

  Decision choose(const Query& query) const override {
    const RequestFacts& facts = query.facts;
    const Candidates& candidates = query.candidates;
    uint32_t longest_match = 0;
    double total_load = 0;
    for (const Candidate& candidate : candidates) {
      longest_match = std::max(longest_match, facts.matched_on(*candidate.engine));
      total_load += candidate.engine->in_flight();
    }
    if (longest_match == 0) return SessionPolicy::choose(query);

    std::optional<size_t> home = home_of_chat(facts, candidates);
    if (home && facts.trace != nullptr) {
      facts.trace->remark = "A chat's next turn stays on the engine that holds its history.";
    }
    size_t best =
        home ? *home
             : best_of(facts, candidates, total_load / static_cast<double>(candidates.size()));
    const Engine& engine = *candidates[best].engine;
    return {.engine = best,
            .reason = facts.matched_on(engine) == longest_match ? "prefix" : "spill",
            .rank = ranks_.choose(facts, engine)};
  }

  std::unique_ptr<Flight> commit(const Query& query, const Decision& decision) override {
    ranks_.commit(query, decision);
    return SessionPolicy::commit(query, decision);
  }

 private:
  size_t best_of(const RequestFacts& facts, const Candidates& candidates, double mean_load) const {
    if (facts.trace != nullptr) facts.trace->scale = kLoadAwareScale;
    double tokens = std::max(facts.prompt_tokens, 1U);
    size_t best = 0;
    double best_score = -std::numeric_limits<double>::infinity();
    for (size_t i = 0; i < candidates.size(); ++i) {
      const Engine& engine = *candidates[i].engine;
      double score = std::min<double>(facts.matched_on(engine), tokens) / tokens -
                     beta_ * (engine.in_flight() - mean_load) / std::max(1.0, mean_load);
      if (facts.trace != nullptr) facts.trace->rows[i].score = Score{score};
      if (score > best_score) {
        best_score = score;
        best = i;
      }
    }
    return best;
  }

  const double beta_;
  RankShares ranks_;
};

}  // namespace

std::unique_ptr<Policy> make_load_aware(const PolicyContext& context, std::string_view /*model*/) {
  return std::make_unique<LoadAware>(context);
}

}  // namespace warmroute
