#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cache_index/prompt_keys.h"

namespace warmroute {

// The prompts last sent to one engine. They supply what an event omits, such as the parent block or
// the salt.
class RecentPrompts {
 public:
  void add(const SharedPromptKeys& keys);
  const std::vector<SharedPromptKeys>& all() const { return oldest_first_; }

  // The hashes of what precedes blocks with these contents, valid while this object is unchanged.
  // Empty unless some prompts have such blocks, and all of them agree.
  std::span<const uint64_t> find_before(uint32_t block_tokens,
                                        std::span<const uint64_t> contents) const;
  // The prompts that start with these contents, newest first.
  std::vector<const BlockChain*> starting_with(uint32_t block_tokens,
                                               std::span<const uint64_t> contents) const;
  // True if blocks of this size that match no prompt may still be of a salted one: it was dropped
  // recently, or it was sent before the size was known.
  bool may_hide_salt(uint32_t block_tokens) const;

 private:
  std::vector<SharedPromptKeys> oldest_first_;
  size_t hashes_ = 0;
  size_t adds_until_salt_forgotten_ = 0;
};

}  // namespace warmroute
