#pragma once

#include "placement/policies/affinity.h"
#include "placement/table.h"

namespace warmroute {

// Sends a prompt to the engine that was sent the longest start of it, unless that engine is far
// busier than the rest. With no prompt, no match or too short a match, it takes the least loaded.
// It needs no tokenizer and nothing from the engines, and so cannot know what they have evicted.
class PrefixAware : public Policy {
 public:
  explicit PrefixAware(const PolicyContext& context);

  Needs needs() const override { return {.prompt = PromptNeed::text}; }
  void look_up(RequestFacts& facts, const Candidates& candidates, TimePoint now) const override;
  Decision choose(const RequestFacts& facts, const Candidates& candidates, TimePoint now) override;
  void remember(const RequestFacts& facts, const Engine& engine, std::optional<uint32_t> rank,
                TimePoint now) const override;

 private:
  const std::shared_ptr<PrefixIndex> index_;
  const uint32_t min_match_bytes_;
  CacheAffinity affinity_;
  LeastLoaded least_loaded_;
};

std::unique_ptr<Policy> make_prefix_aware(const PolicyContext& context, std::string_view model);

}  // namespace warmroute
