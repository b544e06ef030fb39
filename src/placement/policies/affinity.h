#pragma once

#include <cstdint>
#include <optional>

#include "placement/policies/rotation.h"
#include "placement/policy.h"

namespace warmroute {

// The spill rule: whether an engine has so much more in flight than the idlest that its cache is
// not worth the wait. A conversation's next turn stays longer than a request that only shares a
// prefix with others, since a shared prefix is worth having on more engines.
constexpr bool far_busier(uint32_t in_flight, uint32_t fewest_in_flight, bool next_turn) {
  return in_flight > 2 * fewest_in_flight + (next_turn ? 16 : 3);
}

// Chooses by `facts.matched`: the least loaded of the engines with the longest match. If that one
// is far busier than the idlest, it takes the longest match among those that are not.
class CacheAffinity {
 public:
  // Nothing if no candidate matches at least `min_match`, and more than 0.
  std::optional<Decision> choose(const RequestFacts& facts, const Candidates& candidates,
                                 uint32_t min_match) const;
  void commit(const Candidates& candidates, size_t chosen) { ties_.move_past(candidates, chosen); }

 private:
  Rotation ties_;
};

}  // namespace warmroute
