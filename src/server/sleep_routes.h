#pragma once

#include "discovery/fleet_keeper.h"
#include "fleet/fleet.h"
#include "server/operator_call.h"

namespace warmroute {

// POST /sleep, POST /wake_up and GET /is_sleeping, each for the engine that ?id= names. The fleet
// knows the engine's new state before the reply goes out. One object serves every loop.
class SleepRoutes {
 public:
  SleepRoutes(Fleet& fleet, FleetKeeper& keeper) : fleet_(fleet), keeper_(keeper) {}

  // The caller has matched the path and the method, and adds X-Request-Id to the reply.
  Task<http::Response> handle(OperatorCall admin) const;

 private:
  struct Call;

  Task<http::Response> change_state(Call& call, bool to_asleep) const;
  Task<> record(Call& call, bool asleep, bool announce) const;

  Fleet& fleet_;
  FleetKeeper& keeper_;
};

}  // namespace warmroute
