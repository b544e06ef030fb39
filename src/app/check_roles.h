#pragma once

#include <vector>

#include "app/check_engine.h"

namespace warmroute {

// Which engines prefill and which decode, and what would keep them from splitting a request.
std::vector<Finding> check_roles(const Settings& settings, const Snapshot& fleet);

}  // namespace warmroute
