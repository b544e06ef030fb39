#pragma once

#include <deque>
#include <random>
#include <string>
#include <vector>

#include "lib/msgpack/writer.h"

namespace warmroute {

inline constexpr uint32_t kBlockTokens = 16;

// Token ids take 1, 2, 3 or 5 bytes on the wire, in an order that cannot be predicted.
inline uint32_t random_token(std::mt19937_64& random) {
  uint64_t bits = random();
  constexpr uint32_t kLimits[] = {128, 256, 2000, 65'536, 65'536, 65'536, 65'536, 150'000};
  return (bits >> 8) % kLimits[bits & 7];
}

// The batches of one busy vLLM, in its map encoding. Each has a prompt of 8 to 120 new blocks, one
// decoded block for each of the last 8 prompts, and once the cache is full an event for each
// evicted block, the ends of the oldest prompts first.
class EventSource {
 public:
  EventSource(uint64_t seed, size_t capacity) : random_(seed), capacity_(capacity) {}

  std::string next_batch() {
    size_t prompt_blocks = 8 + random_() % 113;
    size_t decoding = std::min<size_t>(prompts_.size(), 8);
    size_t wanted = stored - removed + prompt_blocks + decoding;
    size_t evictions = wanted - std::min(wanted, capacity_);
    out_.array(3).real(1e9).array(evictions + decoding + 1);
    for (size_t i = 0; i < evictions; ++i) evict();
    for (size_t i = 1; i <= decoding; ++i) store(prompts_[prompts_.size() - i], 1);
    store(prompts_.emplace_back(), prompt_blocks);
    return out_.integer(0).take();
  }

  size_t stored = 0;
  size_t removed = 0;

 private:
  void store(std::vector<uint64_t>& prompt, size_t blocks) {
    out_.map(11).text("type").text("BlockStored").text("block_hashes").array(blocks);
    size_t before = prompt.size();
    for (size_t i = 0; i < blocks; ++i) out_.unsigned_integer(prompt.emplace_back(random_()));
    out_.text("parent_block_hash");
    before == 0 ? out_.nil() : out_.unsigned_integer(prompt[before - 1]);
    out_.text("token_ids").array(blocks * kBlockTokens);
    for (size_t i = 0; i < blocks * kBlockTokens; ++i) out_.integer(random_token(random_));
    out_.text("block_size").integer(kBlockTokens).text("lora_id").nil();
    out_.text("medium").text("GPU").text("lora_name").nil().text("extra_keys").array(blocks);
    for (size_t i = 0; i < blocks; ++i) out_.nil();
    out_.text("group_idx").integer(0).text("kv_cache_spec_kind").text("full_attention");
    stored += blocks;
  }

  void evict() {
    out_.map(4).text("type").text("BlockRemoved").text("block_hashes").array(1);
    out_.unsigned_integer(prompts_.front().back());
    out_.text("medium").text("GPU").text("group_idx").integer(0);
    prompts_.front().pop_back();
    if (prompts_.front().empty()) prompts_.pop_front();
    ++removed;
  }

  std::mt19937_64 random_;
  size_t capacity_;
  std::deque<std::vector<uint64_t>> prompts_;
  msgpack::Writer out_;
};

}  // namespace warmroute
