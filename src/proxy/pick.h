#pragma once

#include "proxy/prepare.h"
#include "proxy/relay.h"

namespace warmroute {

// Uses up one prepared attempt by giving it to the call's gateway, and follows what the gateway
// reports of it. Only the gateway can try again, so the outcome says `relayed`.
Task<Outcome> pick(Forwarding& forwarding, Prepared& prepared, Cancellation& cancellation);

}  // namespace warmroute
