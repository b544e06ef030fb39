#pragma once

#include <string_view>

#include "fleet/engine.h"

namespace warmroute {

// Reads a page of vLLM's /metrics, old names and new. What is missing or malformed counts as 0.
EngineReport parse_engine_metrics(std::string_view page);

}  // namespace warmroute
