#pragma once

#include <span>
#include <string>

#include "lib/base/result.h"
#include "proxy/proxy.h"
#include "server/routes.h"

namespace warmroute {

// Every route that an engine answers.
void add_proxy_routes(Routes& routes, Proxy& proxy);

// Paths that take a POST with a `model`, in JSON or a form. Add them last: one that is taken is an
// error, since it could open an admin's route to every client.
Result<> add_extra_routes(Routes& routes, Proxy& proxy, std::span<const std::string> paths);

}  // namespace warmroute
