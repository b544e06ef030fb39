#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cache_index/block_tree.h"
#include "cache_index/index.h"

namespace warmroute {

// A block that an engine has announced. One name can stand for several physical copies.
struct NamedBlock {
  uint64_t name = 0;
  RunId run = 0;
  uint8_t offset = 0;
  uint8_t generation = 0;
  uint8_t gpu_copies = 0;
  uint8_t cpu_copies : 4 = 0;
  uint8_t storage_copies : 4 = 0;

  BlockPlace place() const { return {run, offset, generation}; }
  bool is_offloaded() const { return cpu_copies + storage_copies > 0; }
  bool is_held() const { return gpu_copies > 0 || is_offloaded(); }
  // In GPU memory, or else in any of the other tiers.
  bool is_in(Tier tier) const { return tier == Tier::gpu ? gpu_copies > 0 : is_offloaded(); }
  // A count stops at its limit, which errs towards forgetting the block early.
  void add_copy(Tier tier);
  // False if the tier had none.
  bool remove_copy(Tier tier);
};

// One cache's blocks by the engine's names for them. Its own open-addressed table, because
// every event costs a cache miss here: an entry is found on one line, which can be prefetched.
class BlockNames {
 public:
  size_t size() const { return used_; }
  void prefetch(std::span<const uint64_t> names) const;
  // Valid until the next change.
  NamedBlock* find(uint64_t name);
  void add(uint64_t name, BlockPlace place, Tier tier);
  // Each name once for each of its copies in GPU memory.
  std::vector<uint64_t> gpu_copies() const;
  std::vector<BlockPlace> offloaded_places() const;
  // Takes an entry that find() gave.
  void erase(NamedBlock& block);

 private:
  size_t home_of(uint64_t name) const;
  // The entry with this name, or the free one where it belongs.
  NamedBlock& entry_for(uint64_t name);
  void grow();

  std::vector<NamedBlock> entries_ = std::vector<NamedBlock>(16);
  size_t used_ = 0;
};

}  // namespace warmroute
