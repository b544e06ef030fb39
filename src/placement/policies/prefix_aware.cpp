#include "placement/policies/prefix_aware.h"

#include <algorithm>

namespace warmroute {

PrefixAware::PrefixAware(const PolicyContext& context)
    : Policy({.prompt = PromptNeed::text}, {.text = context.prefix_index}),
      min_match_bytes_(
          std::clamp<int64_t>(context.settings.prefix_min_match_length, 0, UINT32_MAX)) {}

Decision PrefixAware::choose(const Query& query) const {
  const auto by_cache = affinity_.choose(query.facts, query.candidates, min_match_bytes_);
  return by_cache ? *by_cache : Decision{ties_.least_loaded(query.candidates), "least_loaded"};
}

std::unique_ptr<Flight> PrefixAware::commit(const Query& query, const Decision& decision) {
  if (decision.reason == "least_loaded") {
    ties_.move_past(query.candidates, decision.engine);
  } else {
    affinity_.commit(query.candidates, decision.engine);
  }
  return nullptr;
}

std::unique_ptr<Policy> make_prefix_aware(const PolicyContext& context,
                                          std::string_view /*model*/) {
  return std::make_unique<PrefixAware>(context);
}

}  // namespace warmroute
