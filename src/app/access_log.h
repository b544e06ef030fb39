#pragma once

#include "server/routes.h"

namespace warmroute {

// Serves a request, then logs a line for it. The query is left out, since clients put keys there.
Task<> dispatch_and_log(const Routes& routes, http::Exchange& exchange, LoopContext& loop,
                        Gateway* gateway);

}  // namespace warmroute
