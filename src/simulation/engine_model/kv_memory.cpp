#include "simulation/engine_model/kv_memory.h"

#include <algorithm>

namespace warmroute {

KvMemory::Match KvMemory::match(std::span<const uint64_t> hashes) const {
  Match match;
  for (uint64_t hash : hashes) {
    auto found = blocks_.find(hash);
    if (found == blocks_.end()) break;
    ++match.blocks;
    if (found->second.pins == 0) ++match.unpinned_blocks;
  }
  return match;
}

void KvMemory::pin(uint64_t hash) {
  Block& block = blocks_.find(hash)->second;
  if (block.pins++ > 0) return;
  idle_.erase(block.idle);
  idle_tokens_ -= block_tokens_;
  used_tokens_ += block_tokens_;
}

void KvMemory::allocate(uint32_t tokens, std::vector<uint64_t>& evicted) {
  used_tokens_ += tokens;
  while (used_tokens_ + idle_tokens_ > capacity_tokens_) {
    Idle& oldest = idle_.front();
    const uint64_t excess = used_tokens_ + idle_tokens_ - capacity_tokens_;
    const uint64_t freed = oldest.named ? oldest.tokens : std::min<uint64_t>(oldest.tokens, excess);
    idle_tokens_ -= freed;
    oldest.tokens -= freed;
    if (oldest.named) {
      blocks_.erase(oldest.hash);
      evicted.push_back(oldest.hash);
    }
    if (oldest.tokens == 0) idle_.pop_front();
  }
}

bool KvMemory::name_block(uint64_t hash) {
  if (blocks_.try_emplace(hash, Block{.pins = 1}).second) return true;
  used_tokens_ -= block_tokens_;
  pin(hash);
  return false;
}

void KvMemory::release(std::span<const uint64_t> pinned, uint32_t owned_tokens) {
  const uint64_t used_before = used_tokens_;
  if (owned_tokens > 0) idle_.push_back({.tokens = owned_tokens, .named = false});
  used_tokens_ -= owned_tokens;
  for (auto hash = pinned.rbegin(); hash != pinned.rend(); ++hash) {
    Block& block = blocks_.find(*hash)->second;
    if (--block.pins > 0) continue;
    block.idle = idle_.insert(idle_.end(), {*hash, block_tokens_, true});
    used_tokens_ -= block_tokens_;
  }
  idle_tokens_ += used_before - used_tokens_;
}

void KvMemory::clear() {
  blocks_.clear();
  idle_.clear();
  idle_tokens_ = 0;
}

}  // namespace warmroute
