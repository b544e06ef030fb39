#include "placement/policies/affinity.h"

#include <algorithm>
#include <limits>

namespace warmroute {
namespace {

constexpr uint32_t kMost = std::numeric_limits<uint32_t>::max();

// Orders by the longest match, then by the fewest in flight.
uint64_t cost(uint32_t matched, uint32_t in_flight) {
  return uint64_t{kMost - matched} << 32 | in_flight;
}

}  // namespace

std::optional<Decision> CacheAffinity::choose(const RequestFacts& facts,
                                              const Candidates& candidates,
                                              uint32_t min_match) const {
  if (facts.matched.empty()) return std::nullopt;
  uint32_t fewest = kMost;
  const size_t best = ties_.cheapest(candidates, [&](const Engine& engine) {
    const uint32_t in_flight = engine.in_flight();
    fewest = std::min(fewest, in_flight);
    return cost(facts.matched_on(engine), in_flight);
  });
  const Engine& holder = *candidates[best].engine;
  if (facts.matched_on(holder) < std::max(min_match, 1U)) return std::nullopt;
  if (!far_busier(holder.in_flight(), fewest, facts.next_turn)) return Decision{best, "prefix"};

  const size_t other = ties_.cheapest(candidates, [&](const Engine& engine) {
    const uint32_t in_flight = engine.in_flight();
    const uint32_t matched = facts.matched_on(engine);
    const bool counts = matched >= min_match && !far_busier(in_flight, fewest, false);
    return cost(counts ? matched : 0, in_flight);
  });
  return Decision{other, "spill"};
}

}  // namespace warmroute
