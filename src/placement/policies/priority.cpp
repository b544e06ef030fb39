// Sends an urgent request, one whose priority is strictly below the threshold, to the least loaded
// engine, the smallest URL on a tie. The others go round in turn. Each request's priority is
// written into its body, for the engine's own queue.

#include "placement/policies/priority.h"

#include "placement/policies/rotation.h"

namespace warmroute {
namespace {

class Priority final : public Policy {
 public:
  explicit Priority(int64_t threshold) : Policy({.priority = true}), threshold_(threshold) {}

  Decision choose(const Query& query) const override {
    Decision decision = query.facts.priority < threshold_
                            ? Decision{Rotation().least_loaded(query.candidates), "urgent"}
                            : Decision{others_.next(query.candidates), "round_robin"};
    decision.forwards_priority = true;
    return decision;
  }
  std::unique_ptr<Flight> commit(const Query& query, const Decision& decision) override {
    if (query.facts.priority >= threshold_) others_.move_past(query.candidates, decision.engine);
    return nullptr;
  }

 private:
  const int64_t threshold_;
  Rotation others_;
};

}  // namespace

std::unique_ptr<Policy> make_priority(const PolicyContext& context, std::string_view /*model*/) {
  const PolicySettings& settings = context.settings;
  return std::make_unique<Priority>(
      settings.priority_threshold.value_or(settings.priority_default));
}

}  // namespace warmroute
