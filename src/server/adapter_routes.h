#pragma once

#include "discovery/fleet_keeper.h"
#include "fleet/fleet.h"
#include "server/operator_call.h"

namespace warmroute {

enum class AdapterChange { load, unload };

// POST /v1/load_lora_adapter and POST /v1/unload_lora_adapter. The engines are called side by side,
// and the fleet knows each one's new models before the reply goes out.
Task<http::Response> change_adapter(OperatorCall call, Fleet& fleet, FleetKeeper& keeper,
                                    AdapterChange change);

}  // namespace warmroute
