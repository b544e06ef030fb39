#pragma once

#include "lib/async/task.h"
#include "simulation/server/engine_state.h"

namespace warmroute::sim {

// Answers one HTTP request as vLLM would.
Task<> serve(EngineState& engine, http::Exchange& exchange);

}  // namespace warmroute::sim
