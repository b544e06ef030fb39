#pragma once

#include <string>

#include "placement/decision_trace.h"
#include "proxy/call.h"

namespace warmroute::console {

// One decision, with nothing of the prompt but its size. Of more than `max_candidates`, it keeps
// the chosen, then the best scored, then those that hold most, then the least loaded.
std::string decision_json(const Call& call, const DecisionTrace& trace,
                          const DecisionResult& result, size_t max_candidates);

}  // namespace warmroute::console
