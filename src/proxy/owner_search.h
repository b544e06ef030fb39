#pragma once

#include <string>
#include <string_view>

#include "lib/async/task.h"
#include "proxy/call.h"
#include "proxy/response_owners.h"

namespace warmroute {

// The id of the engine that holds a stored response; empty if none does. One whose owner is
// unknown, or not in the fleet, is asked for among the engines of the call's model, with the
// client's credentials.
Task<std::string> find_owner(ResponseOwners& owners, std::string_view response_id, const Call& call,
                             std::string_view engine_key);

}  // namespace warmroute
