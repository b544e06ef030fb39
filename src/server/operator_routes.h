#pragma once

#include "server/routes.h"
#include "server/sleep_routes.h"

namespace warmroute {

void add_sleep_routes(Routes& routes, const SleepRoutes& sleep);

}  // namespace warmroute
