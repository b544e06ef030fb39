#pragma once

#include "proxy/prepare.h"
#include "proxy/relay.h"

namespace warmroute {

// Uses up one prepared attempt: sends it to its engine or provider, or has the call's gateway
// do so, and passes the reply on. Unless the outcome says `relayed`, the client has none of that
// reply's data.
Task<Outcome> forward(Forwarding& forwarding, Prepared& prepared, Cancellation& cancellation);

}  // namespace warmroute
