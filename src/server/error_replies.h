#pragma once

#include "lib/http/message.h"

namespace warmroute {

// Every error passes through here on its way to a client, as the server's http::ErrorEditor. The
// router's own get the headers and the shape that the client reads. A server's stay as they are.
void adapt_error(const http::RequestHead& request, http::Response& reply);

}  // namespace warmroute
