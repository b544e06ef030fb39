#pragma once

#include "proxy/call.h"

namespace warmroute {

// Sets where the call goes first: its model and, if the name is a configured route's, its target.
void aim(Call& call, const Request& request);

// Turns the call to another target of its route.
void aim_at(Call& call, const RouteTarget& target);

}  // namespace warmroute
