// llm-d's "sticky until saturated": among the engines that hold 80% of the prompt, the lowest
// queued prefill + uncached tokens. All engines compete if none holds that much, or if the best of
// those that do is 18 s of prefill behind the best of the others.

#include <algorithm>

#include "simulation/replay/rivals/rival.h"

namespace warmroute::replay {
namespace {

constexpr double kWarmShare = 0.8;
constexpr double kSaturatedSeconds = 18;

class Sticky : public Rival {
 public:
  using Rival::Rival;

  Decision choose(const Query& query) const override {
    auto is_warm = [&](const Engine& engine) {
      return hit_share(query.facts, engine) >= kWarmShare;
    };
    double least_warm = INFINITY;
    double least_cold = INFINITY;
    for (const Candidate& candidate : query.candidates) {
      double& least = is_warm(*candidate.engine) ? least_warm : least_cold;
      least = std::min(least, queued(*candidate.engine));
    }
    const bool sticks = (least_warm - least_cold) / kAssumedPrefillRate <= kSaturatedSeconds;
    return cheapest(query.candidates, [&](const Engine& engine) {
      return sticks && !is_warm(engine) ? INFINITY : queued(engine) + uncached(query.facts, engine);
    });
  }
};

}  // namespace

std::unique_ptr<Policy> make_sticky(const PolicyContext& context, std::string_view /*model*/) {
  return std::make_unique<Sticky>(context);
}

}  // namespace warmroute::replay
