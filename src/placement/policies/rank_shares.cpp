#include "placement/policies/rank_shares.h"

namespace warmroute {
namespace {

// An engine with fewer requests than this has no rank that is busy.
constexpr uint32_t kFewRequests = 4;
constexpr double kMostOfFairShare = 1.5;
// Shares are over about this many requests for each rank.
constexpr double kRequestsRemembered = 8;

uint32_t ranks_of(const RequestFacts& facts, const Engine& engine) {
  return engine.slot < facts.match_details.size() ? facts.match_details[engine.slot].ranks : 1;
}

}  // namespace

std::optional<uint32_t> RankShares::choose(const RequestFacts& facts, const Engine& engine) const {
  const uint32_t ranks = ranks_of(facts, engine);
  if (ranks < 2) return std::nullopt;
  const std::optional<uint32_t> rank = facts.match_details[engine.slot].rank;
  if (!rank || *rank >= ranks) return std::nullopt;
  const auto known = shares_.find(engine.slot);
  const bool is_overused = engine.in_flight() >= kFewRequests && known != shares_.end() &&
                           known->second.describe(engine, ranks) &&
                           known->second.by_rank[*rank] > kMostOfFairShare / ranks;
  return is_overused ? std::nullopt : rank;
}

void RankShares::commit(const Query& query, const Decision& decision) {
  const Engine& engine = *query.candidates[decision.engine].engine;
  const uint32_t ranks = ranks_of(query.facts, engine);
  if (ranks < 2) return;
  const double fair = 1.0 / ranks;
  Shares& shares = shares_[engine.slot];
  if (!shares.describe(engine, ranks)) shares = {engine.serial, std::vector<double>(ranks, fair)};
  const double weight = fair / kRequestsRemembered;
  for (double& share : shares.by_rank) share += weight * ((decision.rank ? 0 : fair) - share);
  if (decision.rank) shares.by_rank[*decision.rank] += weight;
}

}  // namespace warmroute
