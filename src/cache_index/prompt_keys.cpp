#include "cache_index/prompt_keys.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

namespace warmroute {

const BlockChain* PromptKeys::chain_of(uint32_t block_tokens) const {
  auto found = std::ranges::find(chains, block_tokens, &BlockChain::block_tokens);
  return found == chains.end() ? nullptr : &*found;
}

uint64_t content_hash(std::span<const uint32_t> tokens) {
  return XXH3_64bits(tokens.data(), tokens.size_bytes());
}

uint64_t chain_seed(std::string_view model, std::string_view cache_salt, uint32_t block_tokens) {
  uint64_t of_model = XXH3_64bits_withSeed(model.data(), model.size(), block_tokens);
  return XXH3_64bits_withSeed(cache_salt.data(), cache_salt.size(), of_model);
}

[[gnu::flatten]] BlockChain chain_of_tokens(uint64_t seed, uint32_t block_tokens,
                                            std::span<const uint32_t> tokens) {
  constexpr uint32_t kUsualBlockTokens = 16;
  BlockChain chain{block_tokens, seed, std::vector<uint64_t>(tokens.size() / block_tokens)};
  for (uint64_t& hash : chain.hashes) {
    // With a constant size, the hash is compiled to a few instructions.
    const uint64_t content = block_tokens == kUsualBlockTokens
                                 ? XXH3_64bits(tokens.data(), kUsualBlockTokens * sizeof(uint32_t))
                                 : content_hash(tokens.first(block_tokens));
    hash = seed = chain_hash(seed, content);
    tokens = tokens.subspan(block_tokens);
  }
  return chain;
}

SharedPromptKeys keys_of_contents(std::string_view model, uint32_t block_tokens,
                                  std::span<const uint64_t> contents, uint32_t prompt_tokens) {
  contents = contents.first(std::min<size_t>(contents.size(), prompt_tokens / block_tokens));
  auto keys = std::make_shared<PromptKeys>();
  keys->tokens = prompt_tokens;
  BlockChain& chain = keys->chains.emplace_back(block_tokens, chain_seed(model, "", block_tokens));
  chain.hashes.reserve(contents.size());
  uint64_t hash = chain.unsalted_seed = chain.seed;
  for (uint64_t content : contents) chain.hashes.push_back(hash = chain_hash(hash, content));
  return keys;
}

}  // namespace warmroute
