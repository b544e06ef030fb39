#pragma once

#include <cstdint>
#include <vector>

#include "placement/facts.h"

namespace warmroute::automatic {

// The hash of a prompt's first `tokens` tokens.
struct Checkpoint {
  uint64_t hash = 0;
  uint32_t tokens = 0;
};

// A few dozen prefixes of the prompt, at positions that are the same for every prompt.
// `tokens` is the prompt's length, or the guess at it.
std::vector<Checkpoint> find_checkpoints(const RequestFacts& facts, double tokens);

}  // namespace warmroute::automatic
