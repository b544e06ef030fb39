#pragma once

#include <string>

#include "proxy/relay.h"

namespace warmroute {

// A client repeats the model's name inside the socket, where the server must find its own.
struct SocketModel {
  std::string asked;
  std::string sent;
};

// Passes the server's 101 to the client, and then frames both ways until the socket closes. Each
// side is read no faster than the other reads, and neither is ever timed out for being quiet. Ends
// the attempt, which has the socket's usage, and gives whether the client had the 101.
Task<bool> relay_socket(Forwarding& forwarding, Attempt& attempt, http::Reply& reply,
                        const RelayOptions& options, SocketModel model, Cancellation& cancellation);

}  // namespace warmroute
