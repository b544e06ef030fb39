#include "placement/auto/checkpoints.h"

#include <algorithm>

#include "cache_index/prompt_keys.h"

namespace warmroute::automatic {
namespace {

constexpr uint32_t kLeastGapTokens = 256;
constexpr uint32_t kLeastGapBytes = 1024;
constexpr uint32_t kGapDivisor = 12;
constexpr size_t kUsualCount = 48;

}  // namespace

std::vector<Checkpoint> find_checkpoints(const RequestFacts& facts, double tokens) {
  std::vector<Checkpoint> checkpoints;
  checkpoints.reserve(std::min(kUsualCount, static_cast<size_t>(tokens / kLeastGapTokens)));
  if (facts.blocks && !facts.blocks->chains.empty()) {
    const BlockChain& chain = facts.blocks->chains.front();
    const size_t least_gap = std::max(1U, kLeastGapTokens / chain.block_tokens);
    for (size_t end = least_gap; end <= chain.hashes.size();
         end += std::max(least_gap, end / kGapDivisor)) {
      checkpoints.push_back(
          {chain.hashes[end - 1], static_cast<uint32_t>(end * chain.block_tokens)});
    }
    return checkpoints;
  }
  uint64_t next = kLeastGapBytes;
  for (const TextChunk& chunk : facts.text) {
    if (chunk.end < next) continue;
    checkpoints.push_back(
        {chunk.hash, static_cast<uint32_t>(tokens * chunk.end / facts.text.back().end)});
    next = uint64_t{chunk.end} + std::max(kLeastGapBytes, chunk.end / kGapDivisor);
  }
  return checkpoints;
}

}  // namespace warmroute::automatic
