#pragma once

#include "placement/auto/flight.h"

namespace warmroute::automatic {

// The parts of a cost, in weighted seconds. cost.cpp explains them.
struct CostTerms {
  double wait = 0;
  double prefill = 0;
  double decode = 0;
  double others = 0;
  double too_large = 0;

  double sum() const { return wait + prefill + decode + others + too_large; }
};

// What it would mean to give a request to one engine. Times are in seconds.
struct Quote {
  double cost = 0;  // the sum of `parts`, to which add_misses adds the price of missed goals
  CostTerms parts;
  double hold = 0;  // if positive, how long until the engine has room for the request

  double starts_in = 0;  // when the engine could begin its prefill
  double prefill = 0;
  double step_before = 0;  // the engine's decode step without the request
  double step_after = 0;
};

// Load that an engine's estimate leaves out: requests that were pinned to it or placed by another
// policy, and room that is reserved for more urgent ones.
struct OtherLoad {
  double requests = 0;
  double tokens = 0;
  double prefill_s = 0;
};

// `cached_tokens` of the request are on the engine.
Quote quote(const RequestEstimate& request, double cached_tokens, const EngineEstimate& engine,
            const OtherLoad& others, const LearnedModel& learned, TimePoint now);

}  // namespace warmroute::automatic
