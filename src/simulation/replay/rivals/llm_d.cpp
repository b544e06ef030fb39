// The default blend of llm-d's chart. The highest wins:
//   3 x share of the prompt held + 2 x (most waiting - waiting) / (most - fewest) + 2 x free KV
// The last two come from scrapes, and equal queues score 1.

#include <algorithm>

#include "simulation/replay/rivals/rival.h"

namespace warmroute::replay {
namespace {

EngineReport last_report(const Engine& engine) { return engine.report().value_or(EngineReport{}); }

class Blend : public Rival {
 public:
  using Rival::Rival;

  Decision choose(const Query& query) const override {
    double fewest = INFINITY;
    double most = 0;
    for (const Candidate& candidate : query.candidates) {
      const double waiting = last_report(*candidate.engine).waiting.value_or(0);
      fewest = std::min(fewest, waiting);
      most = std::max(most, waiting);
    }
    return cheapest(query.candidates, [&](const Engine& engine) {
      const EngineReport report = last_report(engine);
      const double queue_score =
          most == fewest ? 1 : (most - report.waiting.value_or(0)) / (most - fewest);
      return -(3 * hit_share(query.facts, engine) + 2 * queue_score +
               2 * (1 - report.kv_usage.value_or(0)));
    });
  }
};

}  // namespace

std::unique_ptr<Policy> make_llm_d(const PolicyContext& context, std::string_view /*model*/) {
  return std::make_unique<Blend>(context);
}

}  // namespace warmroute::replay
