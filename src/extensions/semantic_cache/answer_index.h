#pragma once

#include <atomic>
#include <list>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "extensions/semantic_cache/entry.h"
#include "extensions/semantic_cache/settings.h"

namespace warmroute::semantic {

struct Hit {
  std::shared_ptr<const Entry> entry;
  float similarity = 1;
};

// The cache in memory, for one thread. A search compares every vector of one scope: that is exact,
// and at the default size cheaper than making one embedding.
class AnswerIndex {
 public:
  explicit AnswerIndex(const SemanticCacheLimits& limits) : limits_(limits) {}

  std::optional<Hit> find_identical(const Digest& id, int64_t now_unix_ms);
  std::optional<Hit> find_nearest(const Digest& scope, const Embedding& embedding, double threshold,
                                  int64_t now_unix_ms);

  void add(Entry entry);
  // For the file's entries, the least recently used first.
  void restore(RankedEntry saved);
  void drop_expired(int64_t now_unix_ms);
  Changes take_changes();

  // These are for any thread.
  size_t size() const { return size_; }
  size_t bytes() const { return bytes_; }
  uint64_t evictions() const { return evictions_; }

 private:
  struct Slot : RankedEntry {
    bool is_saved = false;
    size_t place_in_scope = 0;
  };
  using Place = std::list<Slot>::iterator;

  void insert(Slot slot);
  void remove(Place place);
  Hit use(Place place, float similarity);
  bool has_expired(const Entry& entry, int64_t now_unix_ms) const;

  const SemanticCacheLimits limits_;
  std::list<Slot> slots_;  // the least recently used first
  std::unordered_map<Digest, Place, DigestHash> by_id_;
  std::unordered_map<Digest, std::vector<Place>, DigestHash> by_scope_;
  std::unordered_set<Digest, DigestHash> changed_;
  std::vector<Digest> dropped_;
  int64_t last_use_ = 0;
  std::atomic<size_t> size_ = 0;
  std::atomic<size_t> bytes_ = 0;
  std::atomic<uint64_t> evictions_ = 0;
};

}  // namespace warmroute::semantic
