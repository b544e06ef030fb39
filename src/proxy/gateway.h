#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fleet/engine.h"
#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "lib/http/message.h"

namespace warmroute {

// An engine as gateways name it: "ip:port".
std::string endpoint_of(const Engine& engine);

// A gateway that carries one request, and asks the router where to. It reports the reply, and the
// call's ReplyWriter passes that back to it.
class Gateway {
 public:
  // Whether the request may go to that engine.
  bool allows(const Engine& engine) const;

  // Once. `endpoints` are to be tried in order, and the rest replaces what the client sent.
  virtual Task<> send_pick(std::string_view endpoints, const http::Headers& headers,
                           std::span<const std::string_view> body) = 0;
  // These give nothing if the gateway has stopped reporting, which it does without saying why. A
  // piece is valid until the caller next waits.
  virtual Task<const http::ResponseHead*> read_reply_head(Cancellation& cancellation) = 0;
  virtual Task<std::optional<std::string_view>> read_reply_piece(Cancellation& cancellation) = 0;
  virtual bool has_read_reply() const = 0;

  // The endpoints or IPs that the gateway can reach, sorted. Without it, all.
  std::optional<std::vector<std::string>> subset;
  std::string served_endpoint;  // known with the reply's head, if the gateway says
  std::string_view tenant;
  std::string_view objective;  // the name of an InferenceObjective
  uint32_t fallback_endpoints = 0;
  bool shows_reply_body = true;

 protected:
  ~Gateway() = default;
};

}  // namespace warmroute
