#include "placement/policies/prefix_index.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <new>

namespace warmroute {
namespace {

// An entry is one word, so threads that race can lose or repeat an entry but never tear one:
// 31 bits of the chunk's hash, whether a prompt ended there, 16 bits of the engine's serial number
// and its slot. An unused entry is 0.
constexpr int kHashShift = 33;
constexpr uint64_t kEndsPrompt = uint64_t{1} << 32;
constexpr uint32_t kSlotMask = 0xffff;
constexpr size_t kEntriesPerBucket = 8;

// The bucket comes from the hash's high bits, and this from its low ones.
uint64_t hash_bits(const TextChunk& chunk) { return (chunk.hash | 1) << kHashShift; }

uint32_t holder_bits(const Engine& engine) {
  return static_cast<uint32_t>(engine.serial << 16 | engine.slot);
}

}  // namespace

struct alignas(64) PrefixIndex::Bucket {
  std::atomic<uint64_t> entries[kEntriesPerBucket];

  void put_first(uint64_t entry) {
    uint64_t moving = entry;
    for (std::atomic<uint64_t>& place : entries) {
      const uint64_t old = place.load(std::memory_order_relaxed);
      if (old != moving) place.store(moving, std::memory_order_relaxed);
      if ((old | kEndsPrompt) == (entry | kEndsPrompt)) return;
      moving = old;
    }
  }

  void erase(uint64_t entry) {
    size_t kept = 0;
    for (const std::atomic<uint64_t>& place : entries) {
      const uint64_t old = place.load(std::memory_order_relaxed);
      if ((old | kEndsPrompt) == (entry | kEndsPrompt)) continue;
      entries[kept++].store(old, std::memory_order_relaxed);
    }
    while (kept < kEntriesPerBucket) entries[kept++].store(0, std::memory_order_relaxed);
  }
};

PrefixIndex::PrefixIndex(size_t max_bytes)
    : bucket_count_(std::max<size_t>(max_bytes / sizeof(Bucket), 1)) {
  const size_t size = bucket_count_ * sizeof(Bucket);
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  // Each look-up lands on a page of its own. Failing only makes them slower.
  madvise(memory, size, MADV_HUGEPAGE);
  buckets_ = static_cast<Bucket*>(memory);
}

PrefixIndex::~PrefixIndex() { munmap(buckets_, bucket_count_ * sizeof(Bucket)); }

PrefixIndex::Bucket& PrefixIndex::bucket_for(const TextChunk& chunk) const {
  return buckets_[static_cast<size_t>(static_cast<__uint128_t>(chunk.hash) * bucket_count_ >> 64)];
}

void PrefixIndex::look_up(RequestFacts& facts, const Candidates& candidates) const {
  facts.matched.clear();
  facts.next_turn = false;
  for (const TextChunk& chunk : facts.text) __builtin_prefetch(&bucket_for(chunk));

  // Longest first. A miss does not end the search: prompts of other lengths keep other cuts.
  for (auto chunk = facts.text.rbegin(); chunk != facts.text.rend(); ++chunk) {
    for (const std::atomic<uint64_t>& place : bucket_for(*chunk).entries) {
      const uint64_t entry = place.load(std::memory_order_relaxed);
      if ((entry ^ hash_bits(*chunk)) >> kHashShift != 0) continue;
      const EngineSlot slot = entry & kSlotMask;
      const Engine* engine = candidates.in_slot(slot);
      if (engine == nullptr || holder_bits(*engine) != static_cast<uint32_t>(entry)) continue;
      if (facts.matched.empty()) {
        facts.matched.resize(candidates.slot_limit());
        facts.next_turn = (entry & kEndsPrompt) != 0 && chunk != facts.text.rbegin();
      }
      facts.matched[slot] = std::max(facts.matched[slot], chunk->end);
    }
  }
}

void PrefixIndex::record(std::span<const TextChunk> chunks, const Engine& engine) {
  if (engine.slot > kSlotMask) return;
  const uint32_t holder = holder_bits(engine);
  for (const TextChunk& chunk : chunks) {
    const bool ends_prompt = &chunk == &chunks.back();
    // A shared "You are a helpful assistant." saves too little to gather chats on one engine.
    if (chunk.end < kChunkBytes && !ends_prompt) continue;
    bucket_for(chunk).put_first(hash_bits(chunk) | (ends_prompt ? kEndsPrompt : 0) | holder);
  }
}

void PrefixIndex::erase(std::span<const TextChunk> chunks, const Engine& engine,
                        uint32_t kept_bytes) {
  for (const TextChunk& chunk : chunks) {
    if (chunk.end > kept_bytes) bucket_for(chunk).erase(hash_bits(chunk) | holder_bits(engine));
  }
}

}  // namespace warmroute
