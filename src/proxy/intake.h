#pragma once

#include "lib/async/worker_pool.h"
#include "lib/http/exchange.h"
#include "protocol/request.h"

namespace warmroute {

// Decodes and views the body that `exchange` has read, on a worker if that would take long. The
// body counts against the memory budget, and its model and tenant, for as long as any copy of the
// request lives. For a WebSocket, it checks the handshake and lets the exchange upgrade.
Task<Result<Request, ApiError>> view_request(http::Exchange& exchange, const ApiRoute& route,
                                             Bytes body, std::string_view tenant,
                                             const http::ServerLimits& limits, WorkerPool& workers);

// The reply for a body that could not be read.
ApiError unreadable(const http::Error& error);

}  // namespace warmroute
