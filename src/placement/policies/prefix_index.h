#pragma once

#include <cstdint>
#include <span>

#include "fleet/candidates.h"
#include "placement/facts.h"

namespace warmroute {

// Remembers which engines were sent which prompt prefixes, in a table of fixed size that forgets
// the least recent first. An engine that leaves needs no notice: its entries match no later engine
// in its slot, and age out. Every call is for any thread, and takes no lock.
class PrefixIndex {
 public:
  // Memory is taken from the system as it is first used.
  explicit PrefixIndex(size_t max_bytes);
  PrefixIndex(const PrefixIndex&) = delete;
  PrefixIndex& operator=(const PrefixIndex&) = delete;
  ~PrefixIndex();

  // From `facts.text`, fills `facts.next_turn` and `facts.matched`, which stays empty if no
  // candidate was sent any of it.
  void look_up(RequestFacts& facts, const Candidates& candidates) const;
  void record(std::span<const TextChunk> chunks, const Engine& engine);
  // Undoes `record`, except for the first `kept_bytes` of the text.
  void erase(std::span<const TextChunk> chunks, const Engine& engine, uint32_t kept_bytes);

 private:
  struct Bucket;  // eight entries, most recent first, so a prefix is known on eight engines at most
  Bucket& bucket_for(const TextChunk& chunk) const;

  size_t bucket_count_;
  Bucket* buckets_;
};

}  // namespace warmroute
