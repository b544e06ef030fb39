#pragma once

#include <vector>

#include "fleet/candidates.h"
#include "placement/facts.h"

namespace warmroute::automatic {

// Which candidates are weighed for a request, as indexes. Up to 128 it is all of them. In a larger
// fleet it is those that hold most of the prompt and a sample of the rest, so that a decision costs
// the same at any size. Each call starts elsewhere, so that ties favour no engine.
class Contenders {
 public:
  // Valid until the next call.
  const std::vector<size_t>& pick(const RequestFacts& facts, const Candidates& candidates);
  const std::vector<size_t>& last_picked() const { return picked_; }

 private:
  void add_holders(const RequestFacts& facts, const Candidates& candidates);

  std::vector<size_t> picked_;
  size_t rotation_ = 0;
};

}  // namespace warmroute::automatic
