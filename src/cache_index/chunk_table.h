#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "fleet/engine.h"

namespace warmroute {

// Which engines hold each LMCache chunk. Not thread-safe, except for const calls.
class ChunkTable {
 public:
  ChunkTable();
  ~ChunkTable();

  // Chunks count once for each engine.
  size_t size() const;
  size_t size_of(EngineSlot slot) const;
  bool holds(EngineSlot slot, uint64_t key) const;

  // Each of an engine's workers and tiers admits a chunk for itself.
  void admit(EngineSlot slot, uint64_t key);
  // True if that was the engine's last copy.
  bool evict(EngineSlot slot, uint64_t key);
  void forget(EngineSlot slot);

  // Sets, for each slot, how many of the first `keys` it holds. False if nobody holds any.
  bool reach(std::span<const uint64_t> keys, std::vector<uint32_t>& chunks_by_slot) const;

 private:
  struct Maps;
  std::unique_ptr<Maps> maps_;
};

}  // namespace warmroute
