#include "placement/policies/round_robin.h"

#include "placement/decision_trace.h"

namespace warmroute {

Decision RoundRobin::choose(const RequestFacts& facts, const Candidates& candidates,
                            TimePoint /*now*/) {
  constexpr size_t kMaxSets = 1024;
  if (turn_by_set_.size() > kMaxSets) turn_by_set_.clear();
  size_t& turn = turn_by_set_[candidates.key()];
  const Rewind rewind(facts, turn);
  return {turn++ % candidates.size(), "round_robin"};
}

std::unique_ptr<Policy> make_round_robin(const PolicyContext& /*context*/,
                                         std::string_view /*model*/) {
  return std::make_unique<RoundRobin>();
}

}  // namespace warmroute
