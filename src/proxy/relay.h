#pragma once

#include <functional>

#include "lib/http/upstream.h"
#include "proxy/attempt.h"
#include "proxy/call.h"

namespace warmroute {

struct RelayOptions {
  const ApiRoute& route;
  std::string_view server_id;  // for X-Warmroute-Engine
  Duration silence_limit;
  // Called once with the id of a Responses reply, before the client can see it.
  std::function<void(std::string_view)> on_response_id;
  std::span<const std::string_view> hidden_headers;
  bool head_waits_for_body = false;
};

// Passes a reply to the client as it arrives, reading no faster than the client does, and ends the
// attempt. Fails if the server did before anything reached the client. After that, the client can
// tell: it gets an error event, or a reply that is never terminated.
Task<http::IoResult<>> relay(Call& call, Attempt& attempt, http::Reply& reply,
                             RelayOptions options);

}  // namespace warmroute
