#include "placement/auto/sample.h"

namespace warmroute::automatic {
namespace {

constexpr size_t kMostWeighedWhole = 128;
constexpr size_t kSampled = 16;
constexpr size_t kMostHolders = 16;

// The longest matches first, then those of more than half their length.
void add_holders(const std::vector<uint32_t>& matched, const Candidates& candidates, size_t first,
                 std::vector<size_t>& sample) {
  uint32_t longest = 0;
  for (EngineSlot slot = 0; slot < matched.size(); ++slot) {
    if (matched[slot] > longest && candidates.index_of(slot)) longest = matched[slot];
  }
  if (longest == 0) return;
  for (auto [least, most] : {std::pair{longest, longest}, {longest / 2 + 1, longest - 1}}) {
    size_t slot = first % matched.size();
    for (size_t left = matched.size(); left > 0 && sample.size() < kMostHolders; --left) {
      if (++slot == matched.size()) slot = 0;
      if (matched[slot] < least || matched[slot] > most) continue;
      if (auto index = candidates.index_of(static_cast<EngineSlot>(slot))) sample.push_back(*index);
    }
  }
}

}  // namespace

std::vector<size_t> sample_engines(const RequestFacts& facts, const Candidates& candidates,
                                   size_t rotation) {
  const bool whole = candidates.size() <= kMostWeighedWhole;
  std::vector<size_t> sample;
  sample.reserve(whole ? candidates.size() : kSampled + kMostHolders);
  // An odd step, so that the same engines are not always sampled together.
  if (!whole) rotation *= kSampled - 1;
  size_t index = rotation % candidates.size();
  if (!whole) add_holders(facts.matched, candidates, index, sample);
  for (size_t left = whole ? candidates.size() : kSampled; left > 0; --left) {
    sample.push_back(index);
    if (++index == candidates.size()) index = 0;
  }
  return sample;
}

}  // namespace warmroute::automatic
