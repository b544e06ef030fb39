#pragma once

#include <vector>

#include "app/check_engine.h"
#include "proxy/provider.h"

namespace warmroute {

// Where each target of each route leads, given the engines that answered.
std::vector<Finding> check_routes(const Settings& settings, const SharedSnapshot& fleet,
                                  const std::vector<Provider>& providers);

}  // namespace warmroute
