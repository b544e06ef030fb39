#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lib/async/wakeup.h"
#include "lib/http/reply_writer.h"
#include "lib/net/error.h"
#include "placement/facts.h"
#include "protocol/api_error.h"
#include "protocol/reply_scanner.h"
#include "protocol/request.h"
#include "proxy/attempt_observer.h"
#include "proxy/client_key.h"
#include "proxy/loop_context.h"

namespace warmroute {

// One request on its way through the router. It stays on one loop.
struct Call {
  LoopContext& loop;
  const http::RequestHead& head;
  http::ReplyWriter* out;
  Cancellation& cancellation;
  std::string id;
  TimePoint received_at;
  std::shared_ptr<const ClientKey> key;  // null unless keys are on
  bool is_own = false;      // the router made it for a client's request, which has been filtered
  bool background = false;  // nobody waits for it, so other requests go first
  AttemptObserver* observer = nullptr;
  std::string_view peer_address;  // empty unless a client sent it

  // Let go once the reply has begun, so that an open stream does not hold its prompt.
  std::optional<Request> request;
  std::string model;  // after aliases
  std::shared_ptr<ModelTraffic> model_traffic;

  // A request that only one engine can take skips the policy.
  std::shared_ptr<const Engine> pinned;
  std::shared_ptr<RequestFacts> facts;
  std::vector<uint64_t> failed_engines;  // by serial; they are not tried again

  std::string_view policy;            // the name of the one that placed it
  std::string_view placement_reason;  // of the latest plan
  Stage stage = Stage::whole;         // of the latest attempt

  // What the answering attempt saw.
  Usage usage;
  uint32_t events = 0;
  bool succeeded = false;
  std::optional<http::Error> broken_by;  // set if the reply broke off
};

// The client's X-Request-Id, or a new id.
std::string request_id_of(const http::RequestHead& head);

// Adds what tells an engine who asks: the client's own credentials, or, with keys on, `engine_key`.
void add_credentials(http::Headers& headers, const Call& call, std::string_view engine_key);

// The headers in which clients send keys.
inline constexpr std::string_view kCredentialHeaders[] = {"authorization", "x-api-key", "api-key"};

// Answers with an error of the router's own.
Task<> refuse(Call& call, ApiError error);

}  // namespace warmroute
