#include "cache_index/recent_prompts.h"

#include <algorithm>
#include <ranges>

namespace warmroute {
namespace {

constexpr size_t kMostPrompts = 64;
constexpr size_t kMostHashes = 16'384;

size_t hashes_in(const PromptKeys& keys) {
  size_t count = 0;
  for (const BlockChain& chain : keys.chains) count += chain.hashes.size();
  for (const auto& chunks : keys.chunk_chains) count += chunks.size();
  return count;
}

bool is_salted(const PromptKeys& keys) {
  return !keys.chains.empty() && keys.chains.front().seed != keys.chains.front().unsalted_seed;
}

// Contents past the prompt's end are what the engine generated.
bool continues_with(uint64_t previous, std::span<const uint64_t> hashes,
                    std::span<const uint64_t> contents) {
  for (size_t i = 0; i < std::min(hashes.size(), contents.size()); ++i) {
    previous = chain_hash(previous, contents[i]);
    if (previous != hashes[i]) return false;
  }
  return !hashes.empty();
}

}  // namespace

void RecentPrompts::add(const SharedPromptKeys& keys) {
  hashes_ += hashes_in(*keys);
  oldest_first_.push_back(keys);
  if (adds_until_salt_forgotten_ > 0) --adds_until_salt_forgotten_;
  while (oldest_first_.size() > (hashes_ > kMostHashes ? 1 : kMostPrompts)) {
    hashes_ -= hashes_in(*oldest_first_.front());
    if (is_salted(*oldest_first_.front())) adds_until_salt_forgotten_ = kMostPrompts;
    oldest_first_.erase(oldest_first_.begin());
  }
}

std::span<const uint64_t> RecentPrompts::find_before(uint32_t block_tokens,
                                                     std::span<const uint64_t> contents) const {
  std::span<const uint64_t> found;
  for (const SharedPromptKeys& keys : oldest_first_) {
    const BlockChain* chain = keys->chain_of(block_tokens);
    if (chain == nullptr) continue;
    std::span<const uint64_t> hashes = chain->hashes;
    for (size_t i = 1; i < hashes.size(); ++i) {
      if (!continues_with(hashes[i - 1], hashes.subspan(i), contents)) continue;
      if (!found.empty() && found.back() != hashes[i - 1]) return {};
      found = hashes.first(i);
    }
  }
  return found;
}

bool RecentPrompts::may_hide_salt(uint32_t block_tokens) const {
  return adds_until_salt_forgotten_ > 0 ||
         std::ranges::any_of(oldest_first_, [&](const SharedPromptKeys& keys) {
           return is_salted(*keys) && keys->chain_of(block_tokens) == nullptr;
         });
}

std::vector<const BlockChain*> RecentPrompts::starting_with(
    uint32_t block_tokens, std::span<const uint64_t> contents) const {
  std::vector<const BlockChain*> found;
  for (const SharedPromptKeys& keys : std::views::reverse(oldest_first_)) {
    const BlockChain* chain = keys->chain_of(block_tokens);
    if (chain != nullptr && continues_with(chain->seed, chain->hashes, contents)) {
      found.push_back(chain);
    }
  }
  return found;
}

}  // namespace warmroute
