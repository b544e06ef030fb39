#pragma once

#include <string>
#include <vector>

#include "engines/engine_queries.h"

namespace warmroute {

// The values that --static-model-types takes.
std::vector<std::string> model_type_names();

// Sends the smallest real request for a model of that type. The error says why it failed.
Task<Result<>> probe_model(const EngineAccess& access, std::string url, std::string model,
                           std::string type, Duration timeout, Cancellation& stop);

}  // namespace warmroute
