// LMetric (arXiv 2603.15202): the lowest (queued prefill + uncached tokens) x (requests + 1).

#include <algorithm>

#include "simulation/replay/rivals/rival.h"

namespace warmroute::replay {
namespace {

class Lmetric : public Rival {
 public:
  using Rival::Rival;

  Decision choose(const Query& query) const override {
    return cheapest(query.candidates, [&](const Engine& engine) {
      // An engine computes at least one token; a product of zero would hide the load.
      return (queued(engine) + std::max(uncached(query.facts, engine), 1.0)) *
             (engine.in_flight() + 1);
    });
  }
};

}  // namespace

std::unique_ptr<Policy> make_lmetric(const PolicyContext& context, std::string_view /*model*/) {
  return std::make_unique<Lmetric>(context);
}

}  // namespace warmroute::replay
