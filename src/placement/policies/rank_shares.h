#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "placement/policy.h"

namespace warmroute {

// Chooses among an engine's data-parallel ranks. Load is counted by engine, so without a limit on
// a rank's share, a system prompt that one rank saw first would draw all requests to that rank.
class RankShares {
 public:
  // The rank that holds most of the prompt, unless it has lately had far more than its share.
  // If the result is empty, the engine chooses.
  std::optional<uint32_t> choose(const RequestFacts& facts, const Engine& engine) const;
  void commit(const Query& query, const Decision& decision);

 private:
  struct Shares {
    uint64_t engine_serial = 0;
    std::vector<double> by_rank;  // of recent requests; they sum to 1

    bool describe(const Engine& engine, uint32_t ranks) const {
      return engine_serial == engine.serial && by_rank.size() == ranks;
    }
  };

  std::unordered_map<EngineSlot, Shares> shares_;
};

}  // namespace warmroute
