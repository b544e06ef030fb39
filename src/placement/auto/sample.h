#pragma once

#include <vector>

#include "placement/policy.h"

namespace warmroute::automatic {

// The indexes of the candidates that are weighed for a request. Up to 128 it is all of them. In a
// larger pool it is those that hold most of the prompt and a sample of the rest, so that a decision
// costs the same at any size. The list starts at `rotation`, so that ties favour no engine.
std::vector<size_t> sample_engines(const RequestFacts& facts, const Candidates& candidates,
                                   size_t rotation);

}  // namespace warmroute::automatic
