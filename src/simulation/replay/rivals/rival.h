#pragma once

#include <memory>
#include <vector>

#include "placement/policies/rotation.h"
#include "placement/table.h"

// Other routers' placement rules with their default settings, written from their published
// descriptions. They run only in replay, on one thread.
namespace warmroute::replay {

std::unique_ptr<Policy> make_sglang(const PolicyContext& context, std::string_view model);
std::unique_ptr<Policy> make_dynamo(const PolicyContext& context, std::string_view model);
std::unique_ptr<Policy> make_llm_d(const PolicyContext& context, std::string_view model);
std::unique_ptr<Policy> make_sticky(const PolicyContext& context, std::string_view model);
std::unique_ptr<Policy> make_lmetric(const PolicyContext& context, std::string_view model);
std::unique_ptr<Policy> make_dualmap(const PolicyContext& context, std::string_view model);

// The rate of prefill that llm-d assumes by default, in tokens a second.
inline constexpr double kAssumedPrefillRate = 15'928;

// A rival that knows the engines' caches as well as this router does, and counts queued prefill.
class Rival : public Policy {
 public:
  explicit Rival(const PolicyContext& context, bool estimates_beside_feeds = true)
      : Policy({.prompt = PromptNeed::tokens},
               {context.kv_index, nullptr, estimates_beside_feeds}) {}

  std::unique_ptr<Flight> commit(const Query& query, const Decision& decision) override;

 protected:
  static double uncached(const RequestFacts& facts, const Engine& engine) {
    return facts.prompt_tokens - facts.matched_on(engine);
  }
  static double hit_share(const RequestFacts& facts, const Engine& engine) {
    return static_cast<double>(facts.matched_on(engine)) / facts.prompt_tokens;
  }
  // The uncached tokens of the requests that were sent there and have had no first token.
  double queued(const Engine& engine) const {
    return engine.slot < queued_.size() ? queued_[engine.slot] : 0;
  }

  // Ties rotate.
  template <class Cost>
  Decision cheapest(const Candidates& candidates, Cost cost) const {
    return {.engine = ties_.cheapest(candidates, cost)};
  }

 private:
  class QueuedPrefill;
  std::vector<double> queued_;  // by slot
  Rotation ties_;
};

}  // namespace warmroute::replay
