#pragma once

#include <cstdint>
#include <type_traits>
#include <unordered_map>

#include "fleet/candidates.h"

namespace warmroute {

// A position for each set of candidates, so that requests for one set, such as retries or those for
// an adapter, do not make another set skip an engine.
class Rotation {
 public:
  size_t next(const Candidates& candidates) const {
    const auto found = next_.find(candidates.key());
    return found == next_.end() ? 0 : found->second % candidates.size();
  }
  void move_past(const Candidates& candidates, size_t index) {
    constexpr size_t kMaxSets = 4096;
    if (next_.size() > kMaxSets) next_.clear();
    next_[candidates.key()] = index + 1;
  }

  // The candidate for which `cost(engine)` is lowest. On a tie, it is the next in the rotation.
  template <class Cost>
  size_t cheapest(const Candidates& candidates, Cost cost) const {
    size_t best = next(candidates);
    auto lowest = cost(*candidates[best].engine);
    for (size_t at = best, left = candidates.size() - 1; left > 0; --left) {
      if constexpr (std::is_unsigned_v<decltype(lowest)>) {
        if (lowest == 0) break;
      }
      if (++at == candidates.size()) at = 0;
      if (const auto its_cost = cost(*candidates[at].engine); its_cost < lowest) {
        lowest = its_cost;
        best = at;
      }
    }
    return best;
  }
  size_t least_loaded(const Candidates& candidates) const {
    return cheapest(candidates, [](const Engine& engine) { return engine.in_flight(); });
  }

 private:
  std::unordered_map<uint64_t, size_t> next_;  // by Candidates::key
};

}  // namespace warmroute
