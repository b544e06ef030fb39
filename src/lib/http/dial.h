#pragma once

#include <memory>

#include "lib/base/url.h"
#include "lib/http/connection.h"
#include "lib/net/resolver.h"

namespace warmroute::http {

// Connects to the URL's host, trying its addresses in turn from number `preferred`, which is left
// at the one to try first next time. `tls` is needed only if the URL asks for TLS.
// If the URL has a proxy, the connection is to that, and TLS goes through a CONNECT tunnel.
Task<IoResult<std::unique_ptr<Connection>>> dial(Resolver& resolver, const Url& url,
                                                 const TlsContext* tls, size_t& preferred,
                                                 TimePoint deadline, Cancellation* cancellation);

}  // namespace warmroute::http
