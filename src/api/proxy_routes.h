#pragma once

#include "api/routes.h"
#include "proxy/proxy.h"

namespace warmroute {

// Every route that an engine answers.
void add_proxy_routes(Routes& routes, Proxy& proxy);

}  // namespace warmroute
