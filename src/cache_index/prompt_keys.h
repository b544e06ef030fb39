#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace warmroute {

// A prompt cut into whole blocks of one size. Each hash stands for all that precedes it too.
struct BlockChain {
  uint32_t block_tokens = 0;
  uint64_t seed = 0;  // what precedes the first block
  std::vector<uint64_t> hashes;
  uint64_t unsalted_seed = 0;  // the seed that the prompt would have without its salt
};

// A prompt in the forms that the index can search for. Immutable once shared.
struct PromptKeys {
  uint32_t tokens = 0;
  std::vector<BlockChain> chains;  // one for each block size that the model's engines use
  // LMCache's keys, once for each form of its hash. The last may be of a partial chunk.
  std::vector<std::vector<uint64_t>> chunk_chains;

  const BlockChain* chain_of(uint32_t block_tokens) const;
};

using SharedPromptKeys = std::shared_ptr<const PromptKeys>;

// Stands for one block's tokens, wherever the block is.
uint64_t content_hash(std::span<const uint32_t> tokens);

// Keeps apart the blocks of different models, adapters and salts.
uint64_t chain_seed(std::string_view model, std::string_view cache_salt, uint32_t block_tokens);

constexpr uint64_t chain_hash(uint64_t previous, uint64_t content) {
  uint64_t mixed = (previous ^ content) * 0x9E3779B97F4A7C15;
  return mixed ^ (mixed >> 29);
}

BlockChain chain_of_tokens(uint64_t seed, uint32_t block_tokens, std::span<const uint32_t> tokens);

// For a trace, which has a number for each block's content instead of its tokens. Numbers past
// the last whole block are ignored.
SharedPromptKeys keys_of_contents(std::string_view model, uint32_t block_tokens,
                                  std::span<const uint64_t> contents, uint32_t prompt_tokens);

}  // namespace warmroute
