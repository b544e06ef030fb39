#pragma once

#include "proxy/call.h"

namespace warmroute {

// Writes the "Routing request" line, whose wording operators' scripts parse.
void log_routing(Call& call, const Engine& engine, TimePoint now);

}  // namespace warmroute
