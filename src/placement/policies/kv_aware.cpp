#include "placement/policies/kv_aware.h"

#include <algorithm>

#include "placement/policies/affinity.h"
#include "placement/policies/cache_policy.h"
#include "placement/policies/session_ring.h"

namespace warmroute {
namespace {

// Every chat starts with the same few tokens of its template, which are no reason to choose.
constexpr int64_t kTrivialPartOfPrompt = 10;

class KvAware : public CachePolicy {
 public:
  explicit KvAware(const PolicyContext& context)
      : CachePolicy(context.kv_index),
        most_uncached_tokens_(
            std::clamp<int64_t>(context.settings.kv_aware_threshold, INT32_MIN, UINT32_MAX)) {}

  Decision choose(const RequestFacts& facts, const Candidates& candidates,
                  TimePoint /*now*/) override {
    auto by_cache = affinity_.choose(facts, candidates, least_match(facts.prompt_tokens));
    if (!by_cache) return fallback_.choose(facts, candidates);
    by_cache->rank = rank_for(facts, *candidates[by_cache->engine].engine);
    return *by_cache;
  }

 private:
  uint32_t least_match(int64_t prompt_tokens) const {
    int64_t least =
        std::max(prompt_tokens - most_uncached_tokens_, prompt_tokens / kTrivialPartOfPrompt);
    return static_cast<uint32_t>(std::min<int64_t>(least, UINT32_MAX));
  }

  const int64_t most_uncached_tokens_;
  CacheAffinity affinity_;
  SessionFallback fallback_;
};

}  // namespace

std::unique_ptr<Policy> make_kv_aware(const PolicyContext& context, std::string_view /*model*/) {
  return std::make_unique<KvAware>(context);
}

}  // namespace warmroute
