#pragma once

#include <cstdint>
#include <list>
#include <span>
#include <unordered_map>
#include <vector>

namespace warmroute {

// A modelled engine's KV memory, counted in tokens. A running request pins named blocks, which it
// may share, and owns the unnamed tokens after them. What it lets go stays until room is needed,
// and the least recently used goes first.
class KvMemory {
 public:
  KvMemory(uint64_t capacity_tokens, uint32_t block_tokens)
      : capacity_tokens_(capacity_tokens), block_tokens_(block_tokens) {}

  struct Match {
    uint32_t blocks = 0;
    uint32_t unpinned_blocks = 0;
  };
  // The leading blocks of `hashes` that are held.
  Match match(std::span<const uint64_t> hashes) const;

  uint64_t used_tokens() const { return used_tokens_; }
  uint64_t available_tokens() const { return capacity_tokens_ - used_tokens_; }

  // The block must be held.
  void pin(uint64_t hash);
  // Takes available tokens, and appends the blocks that this evicts to `evicted`.
  void allocate(uint32_t tokens, std::vector<uint64_t>& evicted);
  // Turns one block of owned tokens into a pinned block. False if that block was held already.
  bool name_block(uint64_t hash);
  // Lets go of a request's memory, so that its end is evicted before its start.
  void release(std::span<const uint64_t> pinned, uint32_t owned_tokens);
  // Nothing may be in use.
  void clear();

 private:
  struct Idle {
    uint64_t hash;
    uint32_t tokens;
    bool named;
  };
  struct Block {
    uint32_t pins = 0;
    std::list<Idle>::iterator idle;  // while it has no pins
  };

  const uint64_t capacity_tokens_;
  const uint32_t block_tokens_;
  uint64_t used_tokens_ = 0;
  uint64_t idle_tokens_ = 0;
  std::unordered_map<uint64_t, Block> blocks_;
  std::list<Idle> idle_;  // the next to be evicted is first
};

}  // namespace warmroute
