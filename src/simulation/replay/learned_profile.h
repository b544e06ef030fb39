#pragma once

#include <string>

#include "lib/base/result.h"
#include "simulation/engine_model/profile.h"

namespace warmroute::replay {

// Sets the times and the memory to what a router has learnt. The file is a saved /metrics page.
Result<> read_learned_profile(const std::string& path, EngineProfile& profile);

}  // namespace warmroute::replay
