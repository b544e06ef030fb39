#include "placement/auto/contenders.h"

#include <algorithm>

namespace warmroute::automatic {
namespace {

constexpr size_t kMostWeighedWhole = 128;
constexpr size_t kSampled = 16;
constexpr size_t kMostHolders = 16;

}  // namespace

const std::vector<size_t>& Contenders::pick(const RequestFacts& facts,
                                            const Candidates& candidates) {
  const bool whole = candidates.size() <= kMostWeighedWhole;
  picked_.clear();
  if (!whole) add_holders(facts, candidates);
  // An odd step, so that the same engines are not always sampled together.
  rotation_ += whole ? 1 : kSampled - 1;
  size_t index = rotation_ % candidates.size();
  for (size_t left = whole ? candidates.size() : kSampled; left > 0; --left) {
    if (++index == candidates.size()) index = 0;
    picked_.push_back(index);
  }
  return picked_;
}

// The longest matches first, then those of more than half their length.
void Contenders::add_holders(const RequestFacts& facts, const Candidates& candidates) {
  const std::vector<uint32_t>& matched = facts.matched;
  uint32_t longest = 0;
  for (uint32_t length : matched) longest = std::max(longest, length);
  if (longest == 0) return;
  for (auto [least, most] : {std::pair{longest, longest}, {longest / 2 + 1, longest - 1}}) {
    size_t slot = rotation_ % matched.size();
    for (size_t left = matched.size(); left > 0 && picked_.size() < kMostHolders; --left) {
      if (++slot == matched.size()) slot = 0;
      if (matched[slot] < least || matched[slot] > most) continue;
      if (auto index = candidates.index_of(static_cast<EngineSlot>(slot)))
        picked_.push_back(*index);
    }
  }
}

}  // namespace warmroute::automatic
