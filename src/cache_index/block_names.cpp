#include "cache_index/block_names.h"

#include <algorithm>
#include <utility>

namespace warmroute {
namespace {

constexpr size_t kMostPrefetched = 256;

}  // namespace

void NamedBlock::add_copy(Tier tier) {
  if (tier == Tier::gpu && gpu_copies < 0xFF) ++gpu_copies;
  if (tier == Tier::cpu && cpu_copies < 0xF) ++cpu_copies;
  if (tier == Tier::storage && storage_copies < 0xF) ++storage_copies;
}

bool NamedBlock::remove_copy(Tier tier) {
  if (tier == Tier::gpu && gpu_copies > 0) {
    --gpu_copies;
  } else if (tier == Tier::cpu && cpu_copies > 0) {
    --cpu_copies;
  } else if (tier == Tier::storage && storage_copies > 0) {
    --storage_copies;
  } else {
    return false;
  }
  return true;
}

size_t BlockNames::home_of(uint64_t name) const {
  // Names are usually hashes already, but a trace's are small numbers.
  uint64_t mixed = (name * 0x9E3779B97F4A7C15) >> 32;
  return (mixed * entries_.size()) >> 32;
}

void BlockNames::prefetch(std::span<const uint64_t> names) const {
  for (uint64_t name : names.first(std::min(names.size(), kMostPrefetched))) {
    __builtin_prefetch(&entries_[home_of(name)]);
  }
}

NamedBlock& BlockNames::entry_for(uint64_t name) {
  size_t index = home_of(name);
  while (entries_[index].is_held() && entries_[index].name != name) {
    if (++index == entries_.size()) index = 0;
  }
  return entries_[index];
}

NamedBlock* BlockNames::find(uint64_t name) {
  NamedBlock& entry = entry_for(name);
  return entry.is_held() ? &entry : nullptr;
}

void BlockNames::add(uint64_t name, BlockPlace place, Tier tier) {
  if (used_ * 10 >= entries_.size() * 7) grow();
  NamedBlock& entry = entry_for(name);
  if (!entry.is_held()) ++used_;
  entry.name = name;
  entry.run = place.run;
  entry.offset = place.offset;
  entry.generation = place.generation;
  entry.add_copy(tier);
}

// Moves later entries back into the gap, so that no search stops short at it.
void BlockNames::erase(NamedBlock& block) {
  size_t size = entries_.size();
  auto steps = [size](size_t from, size_t to) { return to >= from ? to - from : to + size - from; };
  size_t gap = &block - entries_.data();
  for (size_t index = gap;;) {
    if (++index == size) index = 0;
    if (!entries_[index].is_held()) break;
    if (steps(home_of(entries_[index].name), index) >= steps(gap, index)) {
      entries_[std::exchange(gap, index)] = entries_[index];
    }
  }
  entries_[gap] = {};
  --used_;
}

std::vector<uint64_t> BlockNames::gpu_copies() const {
  std::vector<uint64_t> names;
  for (const NamedBlock& entry : entries_) names.insert(names.end(), entry.gpu_copies, entry.name);
  return names;
}

std::vector<BlockPlace> BlockNames::offloaded_places() const {
  std::vector<BlockPlace> places;
  for (const NamedBlock& entry : entries_) {
    if (entry.is_offloaded()) places.push_back(entry.place());
  }
  return places;
}

void BlockNames::grow() {
  auto old = std::exchange(entries_, std::vector<NamedBlock>(entries_.size() * 3 / 2));
  for (const NamedBlock& entry : old) {
    if (entry.is_held()) entry_for(entry.name) = entry;
  }
}

}  // namespace warmroute
