#pragma once

#include "discovery/fleet_keeper.h"
#include "fleet/fleet.h"
#include "server/routes.h"
#include "server/sleep_routes.h"

// The routes with which an admin changes engines. Add them on the control loop.
namespace warmroute {

void add_sleep_routes(Routes& routes, const SleepRoutes& sleep);
void add_drain_routes(Routes& routes, Fleet& fleet);
void add_adapter_routes(Routes& routes, Fleet& fleet, FleetKeeper& keeper);

}  // namespace warmroute
