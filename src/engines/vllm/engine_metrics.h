#pragma once

#include <string_view>

#include "fleet/engine.h"

namespace warmroute {

// Reads a page of vLLM's /metrics, old names and new.
EngineReport parse_vllm_metrics(std::string_view text);

}  // namespace warmroute
