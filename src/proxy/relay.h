#pragma once

#include <functional>
#include <optional>
#include <span>

#include "lib/http/upstream.h"
#include "proxy/attempt.h"
#include "proxy/early_head.h"
#include "proxy/response_owners.h"
#include "proxy/settings.h"

namespace warmroute {

// A server's reply that the client has not been given.
struct HeldReply {
  int status = 0;
  http::Headers headers;
  std::string body;
};

// What the attempts of one call share.
struct Forwarding {
  const Call& call;
  const ApiRoute& route;
  EarlyHead out;
  const ProxySettings& settings;
  ResponseOwners& response_owners;
  ModelTraffic* model_traffic = nullptr;
  bool streaming = false;
  bool may_retry = false;      // if not, nothing is gained by holding a stream's first events
  bool reports_breaks = true;  // whether a stream that breaks off gets an event that says so
  // Called when a reply begins to go to the client, after which no other attempt can follow.
  std::function<void(const Outcome& so_far)> on_commit;
  std::optional<HeldReply> held;  // the latest
  bool has_answered = false;      // a reply was committed with output in it
};

// A longer reply is passed on before it has been judged.
inline constexpr size_t kMaxJudgedBytes = 1 << 20;

// Notes which engine has made a response, once the reply has shown its id. Call it before the
// client can see the id, since its next request may name it.
bool remember_response(Forwarding& forwarding, const Attempt& attempt, std::string_view engine_id);

struct RelayOptions {
  std::string_view server_id;  // for X-Warmroute-Engine
  Duration silence_timeout{};
  std::span<const std::string_view> hidden_headers;
  Stage stage = Stage::whole;
};

// Reads a reply until it is known to be an answer, then passes it to the client as it arrives,
// reading no faster than the client does. A failure or a prefill's reply is held instead, so that
// another attempt can follow. Ends the attempt, and gives whether the client has any of its data.
Task<bool> relay(Forwarding& forwarding, Attempt& attempt, http::Reply& reply,
                 const RelayOptions& options, Cancellation& cancellation);

}  // namespace warmroute
