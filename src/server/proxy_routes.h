#pragma once

#include "proxy/proxy.h"
#include "server/routes.h"

namespace warmroute {

// Every route that an engine answers.
void add_proxy_routes(Routes& routes, Proxy& proxy);

}  // namespace warmroute
