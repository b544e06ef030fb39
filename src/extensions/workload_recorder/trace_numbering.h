#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "protocol/text_chunks.h"

namespace warmroute {

// Numbers the 512-token blocks of prompts as Mooncake's traces do: a block keeps its number where
// an earlier prompt had the same prefix. The numbers count up, so they say nothing of the text.
// Tokens are taken to be spread evenly over a prompt's text.
class BlockNumbering {
 public:
  // It forgets the prompts least recently seen, to stay within about `max_bytes`.
  BlockNumbering(uint64_t first_number, size_t max_bytes)
      : max_bytes_(max_bytes), next_number_(first_number) {}

  std::vector<uint64_t> number(std::span<const TextChunk> chunks, uint32_t prompt_tokens);

 private:
  struct Prefix {
    std::shared_ptr<const std::vector<uint64_t>> numbers;  // of a prompt that has this prefix
    size_t whole_blocks = 0;
  };
  using Prefixes = std::unordered_map<uint64_t, Prefix>;

  const Prefix* find(const TextChunk& chunk) const;

  const size_t max_bytes_;
  Prefixes newer_;
  Prefixes older_;
  size_t newer_bytes_ = 0;
  uint64_t next_number_;
};

}  // namespace warmroute
