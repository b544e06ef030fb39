#pragma once

#include "proxy/call.h"

namespace warmroute {

// Writes the "Routing request" line, whose wording operators' scripts parse.
void log_routing(const Call& call, std::string_view session, std::string_view server_url,
                 TimePoint now);

}  // namespace warmroute
