#pragma once

#include <functional>

#include "simulation/replay/summary.h"

namespace warmroute::replay {

inline constexpr size_t kMostEngines = 1024;

// The run with the fewest engines in which `share` of the requests meet the goal, or else the last
// that was tried. It takes more engines to be no worse, and begins with `first_guess`.
Result<PolicyRun> find_engines(size_t first_guess, double share,
                               const std::function<Result<PolicyRun>(size_t engines)>& run_with);

}  // namespace warmroute::replay
