#include "cache_index/chunk_table.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <algorithm>

namespace warmroute {

struct ChunkTable::Maps {
  absl::flat_hash_map<uint64_t, absl::InlinedVector<EngineSlot, 4>> holders;
  std::vector<absl::flat_hash_map<uint64_t, uint32_t>> copies;  // by slot
  size_t size = 0;

  void remove_holder(EngineSlot slot, uint64_t key) {
    auto entry = holders.find(key);
    entry->second.erase(std::ranges::find(entry->second, slot));
    if (entry->second.empty()) holders.erase(entry);
    --size;
  }
};

ChunkTable::ChunkTable() : maps_(std::make_unique<Maps>()) {}
ChunkTable::~ChunkTable() = default;

size_t ChunkTable::size() const { return maps_->size; }

size_t ChunkTable::size_of(EngineSlot slot) const {
  return slot < maps_->copies.size() ? maps_->copies[slot].size() : 0;
}

bool ChunkTable::holds(EngineSlot slot, uint64_t key) const {
  return slot < maps_->copies.size() && maps_->copies[slot].contains(key);
}

void ChunkTable::admit(EngineSlot slot, uint64_t key) {
  if (slot >= maps_->copies.size()) maps_->copies.resize(slot + 1);
  if (++maps_->copies[slot][key] > 1) return;
  maps_->holders[key].push_back(slot);
  ++maps_->size;
}

bool ChunkTable::evict(EngineSlot slot, uint64_t key) {
  if (!holds(slot, key) || --maps_->copies[slot][key] > 0) return false;
  maps_->copies[slot].erase(key);
  maps_->remove_holder(slot, key);
  return true;
}

void ChunkTable::forget(EngineSlot slot) {
  if (slot >= maps_->copies.size()) return;
  for (const auto& [key, copies] : maps_->copies[slot]) maps_->remove_holder(slot, key);
  maps_->copies[slot] = {};
}

bool ChunkTable::reach(std::span<const uint64_t> keys,
                       std::vector<uint32_t>& chunks_by_slot) const {
  uint32_t depth = 0;
  for (uint64_t key : keys) {
    auto entry = maps_->holders.find(key);
    if (entry == maps_->holders.end()) break;
    if (depth == 0) chunks_by_slot.assign(maps_->copies.size(), 0);
    bool anyone = false;
    for (EngineSlot slot : entry->second) {
      bool has_all_before = chunks_by_slot[slot] == depth;
      chunks_by_slot[slot] += has_all_before ? 1 : 0;
      anyone |= has_all_before;
    }
    if (!anyone) break;
    ++depth;
  }
  return depth > 0;
}

}  // namespace warmroute
