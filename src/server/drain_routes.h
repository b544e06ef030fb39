#pragma once

#include "fleet/fleet.h"
#include "server/operator_call.h"

namespace warmroute {

// POST /drain and POST /undrain, for the engine that ?id= names. The engine itself is not called.
Task<http::Response> set_drained(OperatorCall call, Fleet& fleet, bool drained);

}  // namespace warmroute
