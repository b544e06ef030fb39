#include "placement/policies/kv_aware.h"

#include <algorithm>

#include "placement/policies/affinity.h"
#include "placement/policies/rank_shares.h"
#include "placement/policies/session_ring.h"

namespace warmroute {
namespace {

// Every chat starts with the same few tokens of its template, which are no reason to choose.
constexpr int64_t kTrivialPartOfPrompt = 10;

class KvAware : public SessionPolicy {
 public:
  explicit KvAware(const PolicyContext& context)
      : SessionPolicy({.prompt = PromptNeed::tokens, .session = true}, {context.kv_index}),
        most_uncached_tokens_(
            std::clamp<int64_t>(context.settings.kv_aware_threshold, INT32_MIN, UINT32_MAX)) {}

  Decision choose(const Query& query) const override {
    const RequestFacts& facts = query.facts;
    auto by_cache = affinity_.choose(facts, query.candidates, least_match(facts.prompt_tokens));
    if (!by_cache) return SessionPolicy::choose(query);
    by_cache->rank = ranks_.choose(facts, *query.candidates[by_cache->engine].engine);
    return *by_cache;
  }

  std::unique_ptr<Flight> commit(const Query& query, const Decision& decision) override {
    affinity_.commit(query.candidates, decision.engine);
    ranks_.commit(query, decision);
    return SessionPolicy::commit(query, decision);
  }

 private:
  uint32_t least_match(int64_t prompt_tokens) const {
    int64_t least =
        std::max(prompt_tokens - most_uncached_tokens_, prompt_tokens / kTrivialPartOfPrompt);
    return static_cast<uint32_t>(std::min<int64_t>(least, UINT32_MAX));
  }

  const int64_t most_uncached_tokens_;
  CacheAffinity affinity_;
  RankShares ranks_;
};

}  // namespace

std::unique_ptr<Policy> make_kv_aware(const PolicyContext& context, std::string_view /*model*/) {
  return std::make_unique<KvAware>(context);
}

}  // namespace warmroute
