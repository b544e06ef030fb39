#pragma once

#include <cstdint>
#include <type_traits>

#include "fleet/candidates.h"

namespace warmroute {

// Takes the cheapest of a list. Each search starts after the last choice, so ties rotate.
class LeastLoaded {
 public:
  // The candidate with the fewest requests in flight.
  size_t choose(const Candidates& candidates) {
    return choose_by(candidates.size(),
                     [&](size_t i) { return candidates[i].engine->in_flight(); });
  }

  // The index below `count`, which is at least 1, for which `cost(index)` is lowest.
  template <class Cost>
  size_t choose_by(size_t count, Cost cost) {
    size_t best = (last_ + 1) % count;
    auto lowest = cost(best);
    for (size_t at = best, left = count - 1; left > 0; --left) {
      if constexpr (std::is_unsigned_v<decltype(lowest)>) {
        if (lowest == 0) break;
      }
      if (++at == count) at = 0;
      if (const auto its_cost = cost(at); its_cost < lowest) {
        lowest = its_cost;
        best = at;
      }
    }
    return last_ = best;
  }

 private:
  size_t last_ = SIZE_MAX;
};

}  // namespace warmroute
