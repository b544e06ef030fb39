#pragma once

#include <functional>

#include "proxy/prepare.h"
#include "proxy/response_owners.h"

namespace warmroute {

// What the attempts of one call share.
struct Forwarding {
  const Call& call;
  const ApiRoute& route;
  http::ReplyWriter& out;
  const ProxySettings& settings;
  ResponseOwners& response_owners;
  ModelTraffic* model_traffic = nullptr;
  bool streaming = false;
  // Whether a stream that breaks off is given a last event that says so.
  bool reports_breaks = true;
  // Called once no other attempt can follow.
  std::function<void()> on_commit;
  // The body of the last attempt, if it was not for the client as it stood.
  std::string held_body;
};

// Sends one attempt, and passes its reply to the client as it arrives, reading no faster than the
// client does. Unless the outcome says `relayed`, nothing has reached the client.
Task<Outcome> forward(Forwarding& forwarding, Prepared prepared);

}  // namespace warmroute
