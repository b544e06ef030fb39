#pragma once

#include <string>

#include "proxy/decision_observer.h"

namespace warmroute::console {

// One decision, with nothing of the prompt but its size. Of more than `max_candidates`, it keeps
// the chosen, then the best scored, then those that hold most, then the least loaded.
std::string decision_json(const Call& call, const ObservedDecision& decision,
                          size_t max_candidates);

}  // namespace warmroute::console
