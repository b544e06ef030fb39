#pragma once

#include "placement/table.h"

namespace warmroute {

// Sends a prompt to the engine that holds most of it, the least loaded on a tie, unless that
// engine is far busier than the rest. A match counts if it leaves at most --kv-aware-threshold
// tokens to compute and is at least a tenth of the prompt. Otherwise the session decides.
std::unique_ptr<Policy> make_kv_aware(const PolicyContext& context, std::string_view model);

}  // namespace warmroute
