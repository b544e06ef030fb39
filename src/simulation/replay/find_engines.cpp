#include "simulation/replay/find_engines.h"

#include <algorithm>

namespace warmroute::replay {

Result<PolicyRun> find_engines(size_t first_guess, double share,
                               const std::function<Result<PolicyRun>(size_t engines)>& run_with) {
  std::map<size_t, double> tried;
  PolicyRun best;
  size_t too_few = 0;
  for (size_t count = first_guess; count > too_few;) {
    Result<PolicyRun> run = run_with(count);
    if (!run) return run;
    tried[count] = run->summary.in_slo;
    run->is_enough = run->summary.in_slo >= share;
    if (!run->is_enough) too_few = count;
    if (run->is_enough || !best.is_enough) best = std::move(*run);
    count = best.is_enough ? (too_few + best.engines) / 2 : std::min(2 * count, kMostEngines);
  }
  best.tried = std::move(tried);
  return best;
}

}  // namespace warmroute::replay
