#pragma once

#include <span>
#include <vector>

#include "placement/auto/cost.h"

namespace warmroute::automatic {

struct Offer {
  size_t engine;  // among the candidates
  Quote quote;
};

// Asks engines what one request would cost them. It lives for one call to the policy.
struct Bidding {
  const Engine& engine(size_t index) const { return *query.candidates[index].engine; }
  const EngineEstimate& estimate_of(const Engine& engine) const {
    return *learned.engines[engine.slot];
  }
  double cached_tokens(const RequestEstimate& request, const Engine& engine) const;
  // The requests that the pool has placed for each engine since this one had its last.
  double rounds_unused(const Engine& engine) const;

  // The engines of `among` to weigh, as indexes into the query's candidates.
  std::vector<size_t> sample(const Candidates& among) const;
  Offer best_offer(const RequestEstimate& request, std::span<const size_t> engines) const;
  // Writes it to the decision's trace, if there is one.
  void show_cost(const Offer& offer, bool is_floor) const;

  const Query& query;
  const LearnedModel& learned;
  size_t rotation;  // the candidate that wins a tie
  uint64_t placements;

 private:
  OtherLoad other_load(const Engine& engine) const;
};

}  // namespace warmroute::automatic
