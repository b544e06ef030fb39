#pragma once

#include "placement/policies/affinity.h"
#include "placement/table.h"

namespace warmroute {

// Sends a prompt to the engine that was sent the longest prefix of it, unless that engine is far
// busier than the rest. With no prompt, no match or too short a match, it takes the least loaded.
// It needs no tokenizer and nothing from the engines, and so cannot know what they have evicted.
class PrefixAware : public Policy {
 public:
  explicit PrefixAware(const PolicyContext& context);

  Decision choose(const Query& query) const override;
  std::unique_ptr<Flight> commit(const Query& query, const Decision& decision) override;

 private:
  const uint32_t min_match_bytes_;
  CacheAffinity affinity_;
  Rotation ties_;
};

std::unique_ptr<Policy> make_prefix_aware(const PolicyContext& context, std::string_view model);

}  // namespace warmroute
