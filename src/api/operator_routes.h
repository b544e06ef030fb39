#pragma once

#include "api/routes.h"
#include "api/sleep_routes.h"

namespace warmroute {

void add_sleep_routes(Routes& routes, const SleepRoutes& sleep);

}  // namespace warmroute
