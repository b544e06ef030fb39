#include "placement/cache_tracker.h"

#include "cache_index/index.h"
#include "placement/policies/prefix_index.h"

namespace warmroute {

void CacheTracker::look_up(RequestFacts& facts, const Candidates& candidates, TimePoint now) const {
  if (facts.blocks && indexes_.tokens) {
    facts.next_turn =
        indexes_.tokens->look_up(*facts.blocks, now, facts.matched, facts.match_details);
  } else if (indexes_.text) {
    indexes_.text->look_up(facts, candidates);
  }
}

CacheTracker::Receipt CacheTracker::remember(const RequestFacts& facts, const Engine& engine,
                                             std::optional<uint32_t> rank, TimePoint now) {
  const Receipt receipt{facts.matched_on(engine), prompts_forgotten_};
  if (facts.blocks && indexes_.tokens) {
    if (indexes_.estimates_beside_feeds || !indexes_.tokens->is_fed(engine)) {
      indexes_.tokens->remember(facts.blocks, engine, rank, now);
    }
  } else if (indexes_.text) {
    indexes_.text->record(facts.text, engine);
  }
  return receipt;
}

void CacheTracker::confirm(const RequestFacts& facts, const Engine& engine,
                           std::optional<uint32_t> rank, const Receipt& receipt,
                           std::optional<uint32_t> cached_tokens, TimePoint now) {
  const bool by_tokens = facts.blocks && indexes_.tokens;
  // A prompt that was forgotten in the meantime may have shared a prefix with this one.
  if (receipt.prompts_forgotten != prompts_forgotten_ &&
      !(by_tokens && indexes_.tokens->is_fed(engine))) {
    remember(facts, engine, rank, now);
  }
  if (by_tokens)
    indexes_.tokens->confirm(facts.blocks, engine, receipt.matched, cached_tokens, now);
}

void CacheTracker::forget(const RequestFacts& facts, const Engine& engine, const Receipt& receipt) {
  if (facts.blocks && indexes_.tokens) {
    indexes_.tokens->withdraw(*facts.blocks, engine, receipt.matched);
  } else if (indexes_.text) {
    indexes_.text->erase(facts.text, engine, receipt.matched);
  }
  ++prompts_forgotten_;
}

}  // namespace warmroute
