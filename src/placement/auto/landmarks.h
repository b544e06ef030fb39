#pragma once

#include <cstdint>
#include <vector>

#include "placement/facts.h"

namespace warmroute::automatic {

// Stands for a prompt's first `tokens` tokens.
struct Landmark {
  uint64_t hash = 0;
  uint32_t tokens = 0;
};

// A few dozen places along a prompt, ever further apart, at which prompts that share a start agree.
// `tokens` is the prompt's length, or the guess at it.
void find_landmarks(const RequestFacts& facts, double tokens, std::vector<Landmark>& landmarks);

}  // namespace warmroute::automatic
