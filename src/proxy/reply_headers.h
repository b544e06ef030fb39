#pragma once

#include <span>
#include <string_view>

#include "lib/http/message.h"
#include "proxy/call.h"

namespace warmroute {

// Anthropic's clients read the id under a name of their own.
void add_request_id(http::Headers& headers, const Call& call);

// What a client is sent of a server's headers, with the router's own. `server_id` is for
// X-Warmroute-Engine, which also marks the reply as a server's.
http::Headers relayed_headers(const http::ResponseHead& reply, const Call& call,
                              std::string_view server_id, std::span<const std::string_view> hidden);

}  // namespace warmroute
