#include "placement/policies/prefix_aware.h"

#include <algorithm>

#include "placement/decision_trace.h"
#include "placement/policies/prefix_index.h"

namespace warmroute {

PrefixAware::PrefixAware(const PolicyContext& context)
    : index_(context.prefix_index),
      min_match_bytes_(
          std::clamp<int64_t>(context.settings.prefix_min_match_length, 0, UINT32_MAX)) {}

void PrefixAware::look_up(RequestFacts& facts, const Candidates& candidates,
                          TimePoint /*now*/) const {
  index_->look_up(facts, candidates);
}

Decision PrefixAware::choose(const RequestFacts& facts, const Candidates& candidates,
                             TimePoint /*now*/) {
  if (auto decision = affinity_.choose(facts, candidates, min_match_bytes_)) return *decision;
  const Rewind rewind(facts, least_loaded_);
  return {least_loaded_.choose(candidates), "least_loaded"};
}

void PrefixAware::remember(const RequestFacts& facts, const Engine& engine,
                           std::optional<uint32_t> /*rank*/, TimePoint /*now*/) const {
  index_->record(facts.text, engine);
}

std::unique_ptr<Policy> make_prefix_aware(const PolicyContext& context,
                                          std::string_view /*model*/) {
  return std::make_unique<PrefixAware>(context);
}

}  // namespace warmroute
