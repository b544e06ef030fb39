#pragma once

#include "policy/auto_flight.h"

namespace warmroute::automatic {

// What it would mean to give a job to one engine.
struct Quote {
  double cost_s = 0;
  double wait_s = 0;
  double step_s = 0;
  double added_step_s = 0;
  double backlog_s = 0;
  double lead_s = 0;
  double unprompted_s = 0;
  double opens_in_s = 0;  // how long the job may stay at the router and lose nothing
  double prefill_s = 0;
  double memory_tokens = 0;
};

// `cached_tokens` of the job are on the engine, which has `in_flight` requests from all sources.
Quote quote(const Job& job, double cached_tokens, const EngineEstimate& engine, uint32_t in_flight,
            const Experience& experience, TimePoint now);

void add_pace(Quote& quote, const Job& job, const EngineEstimate& engine,
              const Experience& experience, double waited_s, TimePoint now);

}  // namespace warmroute::automatic
