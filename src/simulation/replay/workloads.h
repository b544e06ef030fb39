#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "simulation/replay/trace.h"

namespace warmroute::replay {

std::vector<std::string> workload_names();

// Five minutes of traffic that keeps `engines` default engines fairly busy. `name` is one of
// workload_names().
Trace generate_workload(std::string_view name, size_t engines, uint64_t seed);

}  // namespace warmroute::replay
