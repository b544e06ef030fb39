#include "extensions/workload_recorder/trace_numbering.h"

#include <algorithm>
#include <utility>

namespace warmroute {
namespace {

constexpr uint32_t kBlockTokens = 512;
constexpr size_t kBytesPerPrefix = 64;

}  // namespace

std::vector<uint64_t> BlockNumbering::number(std::span<const TextChunk> chunks,
                                             uint32_t prompt_tokens) {
  auto numbers = std::make_shared<std::vector<uint64_t>>();
  const size_t whole_blocks = prompt_tokens / kBlockTokens;
  for (auto chunk = chunks.rbegin(); chunk != chunks.rend(); ++chunk) {
    const Prefix* prefix = find(*chunk);
    if (prefix == nullptr) continue;
    numbers->assign(prefix->numbers->data(),
                    prefix->numbers->data() + std::min(prefix->whole_blocks, whole_blocks));
    break;
  }
  while (numbers->size() * kBlockTokens < prompt_tokens) numbers->push_back(next_number_++);

  if (newer_bytes_ > max_bytes_ / 2) {
    older_ = std::exchange(newer_, {});
    newer_bytes_ = 0;
  }
  for (const TextChunk& chunk : chunks) {
    const size_t tokens = uint64_t{prompt_tokens} * chunk.end / std::max(chunks.back().end, 1U);
    if (tokens >= kBlockTokens) newer_[chunk.hash] = {numbers, tokens / kBlockTokens};
  }
  newer_bytes_ += chunks.size() * kBytesPerPrefix + numbers->size() * sizeof(uint64_t);
  return *numbers;
}

const BlockNumbering::Prefix* BlockNumbering::find(const TextChunk& chunk) const {
  for (const Prefixes* prefixes : {&newer_, &older_}) {
    if (auto found = prefixes->find(chunk.hash); found != prefixes->end()) return &found->second;
  }
  return nullptr;
}

}  // namespace warmroute
