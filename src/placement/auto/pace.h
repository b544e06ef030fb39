#pragma once

#include "placement/auto/cost.h"

namespace warmroute::automatic {

// Adds to the quote a price for each request that the job is expected to push past the goal, itself
// included. If `may_hold`, and a short wait would save more than it costs, it adds that too.
void add_misses(Quote& quote, const Job& job, const EngineEstimate& engine,
                const Experience& experience, bool may_hold, TimePoint now);

}  // namespace warmroute::automatic
