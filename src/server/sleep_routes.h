#pragma once

#include <memory>
#include <string_view>

#include "discovery/fleet_keeper.h"
#include "fleet/fleet.h"
#include "lib/async/loop.h"
#include "lib/http/client.h"

namespace warmroute {

// POST /sleep, POST /wake_up and GET /is_sleeping, each for the engine that ?id= names. The fleet
// knows the engine's new state before the reply goes out. One object serves every loop.
class SleepRoutes {
 public:
  // Make it on the control loop.
  SleepRoutes(Fleet& fleet, FleetKeeper& keeper);

  // The caller has matched the path and the method, and adds X-Request-Id to the reply.
  Task<http::Response> handle(const http::RequestHead& head, std::string_view body,
                              std::string_view request_id, http::Client& client,
                              Cancellation& cancellation) const;

 private:
  struct Call;

  Task<http::Response> change_state(Call& call, bool to_asleep) const;
  Task<> record(Call& call, bool asleep, bool announce) const;

  Fleet& fleet_;
  FleetKeeper& keeper_;
  std::shared_ptr<LoopInbox> control_loop_;
};

}  // namespace warmroute
