#pragma once

#include "lib/async/task.h"
#include "proxy/incoming.h"
#include "server/extension_host.h"

namespace warmroute::console {

// POST /explain: answers with the decision that the body would get now, and does not forward it.
Task<> serve_explain(Incoming incoming, const ExtensionHost& host);

}  // namespace warmroute::console
