#pragma once

#include "policy/auto_cost.h"

namespace warmroute::automatic {

// The service that `auto` tries to give every request, in seconds.
struct Goal {
  double first_token = 0;
  double per_token = 0;
};

// A brisk reading pace, or what is within reach of a slow model.
Goal goal_for(const Timing& timing);

// Adds to the quote a price for each request that the job is expected to push past the goal, itself
// included. If `may_hold`, and a short wait would save more than it costs, it adds that too.
void add_misses(Quote& quote, const Job& job, const EngineEstimate& engine,
                const Experience& experience, bool may_hold, TimePoint now);

}  // namespace warmroute::automatic
