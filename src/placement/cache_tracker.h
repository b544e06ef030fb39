#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "fleet/candidates.h"
#include "placement/facts.h"

namespace warmroute {

class KvIndex;
class PrefixIndex;

// Reads and updates the indexes of what engines have cached: by tokens if the request has them, and
// otherwise by text. Every call is for any thread.
class CacheTracker {
 public:
  struct Indexes {
    std::shared_ptr<KvIndex> tokens;  // either may be null
    std::shared_ptr<PrefixIndex> text;
    bool estimates_beside_feeds = true;  // if false, an engine's KV events alone say what it holds
  };
  // The state of the index when a prompt was remembered.
  struct Receipt {
    uint32_t matched = 0;
    uint64_t prompts_forgotten = 0;
  };

  explicit CacheTracker(Indexes indexes) : indexes_(std::move(indexes)) {}

  const Indexes& indexes() const { return indexes_; }

  // Fills `facts.matched`, `facts.match_details` and `facts.next_turn`.
  void look_up(RequestFacts& facts, const Candidates& candidates, TimePoint now) const;
  // The prompt is being sent to the engine.
  Receipt remember(const RequestFacts& facts, const Engine& engine, std::optional<uint32_t> rank,
                   TimePoint now);
  // The engine computed the prompt, and may have said how much of it was cached.
  void confirm(const RequestFacts& facts, const Engine& engine, std::optional<uint32_t> rank,
               const Receipt& receipt, std::optional<uint32_t> cached_tokens, TimePoint now);
  // The engine did not compute the prompt. The prefix that it held before stays remembered.
  void forget(const RequestFacts& facts, const Engine& engine, const Receipt& receipt);

 private:
  const Indexes indexes_;
  std::atomic<uint64_t> prompts_forgotten_ = 0;
};

}  // namespace warmroute
