#pragma once

#include <memory>
#include <string>

#include "lib/async/wakeup.h"
#include "lib/http/exchange.h"
#include "protocol/api_error.h"
#include "protocol/request.h"
#include "proxy/client_key.h"
#include "proxy/gateway.h"
#include "proxy/loop_context.h"
#include "proxy/outcome.h"

namespace warmroute {

class AttemptObserver;
class Recording;

// Who asks for what. It is constant input to the filters and the dispatcher, and stays on one loop.
// The body travels beside it as a Request, so that an open stream need not hold its prompt.
struct Call {
  LoopContext& loop;
  const http::RequestHead& head;
  Cancellation& cancellation;
  const ApiRoute* api = nullptr;  // null for a call about a stored response
  std::string id;
  TimePoint received_at;
  std::shared_ptr<const ClientKey> key;      // null unless keys are on
  std::string_view tenant;                   // the key's name, or the tenant header's value
  std::string_view peer_address;             // empty unless a client sent it
  const http::Exchange* exchange = nullptr;  // null unless a client sent it
  Gateway* gateway = nullptr;  // if set, it carries the request, and the router only picks
  bool is_internal = false;    // the router made it for a client's request, and no filter sees it
  bool background = false;     // nobody waits for it, so other requests go first

  // These are empty if the body could not be read.
  std::string model;          // as the server is sent it
  std::string pinned_engine;  // the id that ?id= names
  bool streaming = false;
  bool asks_token_ids = false;  // the router has added `return_token_ids`, and not the client

  // These are set only for a configured route.
  std::shared_ptr<const RoutePlan> route;
  const RouteTarget* target = nullptr;  // in that route
  uint32_t conversation = 0;

  AttemptObserver* observer = nullptr;
  Recording* recording = nullptr;
  http::Headers* reply_headers = nullptr;  // added to any reply; null unless a client sent it

  bool sees_reply_body() const { return gateway == nullptr || gateway->shows_reply_body; }

  // Where it goes, in this table. Null if nothing is known by its name.
  const Target* target_in(const RoutingTable& table) const {
    return target != nullptr ? table.find(*target) : table.find(model);
  }
};

// The client's X-Request-Id, or a new id.
std::string request_id_of(const http::RequestHead& head);

// Adds what tells an engine who asks: the client's own credentials, or, with keys on, `engine_key`.
void add_credentials(http::Headers& headers, const Call& call, std::string_view engine_key);

// The headers in which clients send keys.
inline constexpr std::string_view kCredentialHeaders[] = {"authorization", "x-api-key", "api-key"};

// These answer in the router's own name.
Task<Outcome> respond(const Call& call, http::ReplyWriter& out, http::Response response);
Task<Outcome> refuse(const Call& call, http::ReplyWriter& out, ApiError error);

}  // namespace warmroute
