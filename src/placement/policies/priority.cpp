// Sends an urgent request, one whose priority is strictly below the threshold, to the least loaded
// engine, the smallest URL on a tie. The others go round in turn. Each request's priority is
// written into its body, for the engine's own queue.

#include "placement/policies/priority.h"

#include "placement/policies/load.h"
#include "placement/policies/round_robin.h"

namespace warmroute {
namespace {

class Priority final : public Policy {
 public:
  explicit Priority(int64_t threshold) : threshold_(threshold) {}

  Needs needs() const override { return {.priority = true}; }

  Decision choose(const RequestFacts& facts, const Candidates& candidates, TimePoint now) override {
    Decision decision = facts.priority < threshold_
                            ? Decision{LeastLoaded().choose(candidates), "urgent"}
                            : others_.choose(facts, candidates, now);
    decision.forwards_priority = true;
    return decision;
  }

 private:
  const int64_t threshold_;
  RoundRobin others_;
};

}  // namespace

std::unique_ptr<Policy> make_priority(const PolicyContext& context, std::string_view /*model*/) {
  const PolicySettings& settings = context.settings;
  return std::make_unique<Priority>(
      settings.priority_threshold.value_or(settings.priority_default));
}

}  // namespace warmroute
