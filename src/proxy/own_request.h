#pragma once

#include <memory>
#include <string>

#include "proxy/proxy.h"
#include "proxy/reply_capture.h"

namespace warmroute {

// A JSON request that comes from within the router, such as a line of a batch.
struct OwnRequest {
  const ApiRoute& route;
  std::string_view body;
  std::string id;
  http::Headers headers;  // as a client's
  std::shared_ptr<const ClientKey> key;
  bool is_own = false;  // these two as in Call
  bool background = false;
};

// Takes it the way of any request, through the filters, and leaves the reply in `reply`.
Task<> run_own_request(Proxy& proxy, LoopContext& loop, OwnRequest request, ReplyCapture& reply,
                       Cancellation& cancellation);

}  // namespace warmroute
