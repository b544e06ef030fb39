#pragma once

#include "placement/auto/flight.h"

namespace warmroute::automatic {

// What it would mean to give a job to one engine. Times are in seconds.
struct Quote {
  double cost = 0;
  double hold = 0;  // if positive, how long the job should first wait at the router

  double starts_in = 0;  // when the engine could begin its prefill
  double prefill = 0;
  double step_before = 0;  // the engine's decode step without the job
  double step_after = 0;
};

// `cached_tokens` of the job are on the engine, which has `in_flight` requests from all sources.
// The estimate first catches up with the other replicas.
Quote quote(const Job& job, double cached_tokens, EngineEstimate& engine, uint32_t in_flight,
            const Experience& experience, TimePoint now);

}  // namespace warmroute::automatic
