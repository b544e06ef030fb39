#include "placement/policies/cache_policy.h"

#include "cache_index/index.h"
#include "placement/decision_trace.h"

namespace warmroute {
namespace {

// An engine with fewer requests than this has no rank that is busy.
constexpr uint32_t kFewRequests = 4;
constexpr double kMostOfFairShare = 1.5;
// Shares are over about this many requests for each rank.
constexpr double kRequestsRemembered = 8;

}  // namespace

void CachePolicy::look_up(RequestFacts& facts, const Candidates& /*candidates*/,
                          TimePoint now) const {
  if (!facts.blocks) return;
  facts.next_turn = index_->look_up(*facts.blocks, now, facts.matched, facts.match_details);
}

void CachePolicy::remember(const RequestFacts& facts, const Engine& engine,
                           std::optional<uint32_t> rank, TimePoint now) const {
  if (facts.blocks) index_->remember(facts.blocks, engine, rank, now);
}

void CachePolicy::confirm(const RequestFacts& facts, const Engine& engine,
                          const Completion& completion, TimePoint /*now*/) const {
  if (!facts.blocks || !completion.cached_tokens) return;
  index_->confirm(*facts.blocks, engine, facts.matched_on(engine), *completion.cached_tokens);
}

// Load is counted by engine, so without the limit on a rank's share, a system prompt that one
// rank saw first would hold all of the engine's requests to that rank.
std::optional<uint32_t> CachePolicy::rank_for(const RequestFacts& facts, const Engine& engine) {
  if (engine.slot >= facts.match_details.size()) return std::nullopt;
  const MatchDetail& match = facts.match_details[engine.slot];
  if (match.ranks < 2) return std::nullopt;
  double fair = 1.0 / match.ranks;
  RankShares& shares = rank_shares_[engine.slot];
  if (shares.engine_serial != engine.serial || shares.by_rank.size() != match.ranks) {
    shares = {engine.serial, std::vector<double>(match.ranks, fair)};
  }
  std::optional<uint32_t> rank = match.rank < match.ranks ? match.rank : std::nullopt;
  if (rank && engine.in_flight() >= kFewRequests &&
      shares.by_rank[*rank] > kMostOfFairShare * fair) {
    rank.reset();
  }
  if (is_dry_run(facts)) return rank;
  double weight = fair / kRequestsRemembered;
  for (double& share : shares.by_rank) share += weight * ((rank ? 0 : fair) - share);
  if (rank) shares.by_rank[*rank] += weight;
  return rank;
}

}  // namespace warmroute
