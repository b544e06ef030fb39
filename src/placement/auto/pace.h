#pragma once

#include "placement/auto/cost.h"

namespace warmroute::automatic {

// Adds to the quote a price for each request that the request is expected to push past the goal,
// itself included. If `may_hold`, and a short wait would save more than it costs, it adds that too.
void add_misses(Quote& quote, const RequestEstimate& request, const EngineEstimate& engine,
                const LearnedModel& learned, bool may_hold, TimePoint now);

}  // namespace warmroute::automatic
