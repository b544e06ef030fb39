#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "lib/base/result.h"
#include "lib/net/address.h"
#include "lib/net/descriptor.h"

namespace warmroute::http {

struct Accepted {
  Descriptor socket;
  Address peer;
};

class Listener {
 public:
  // Port 0 takes any free port. Blocks if `host` is a name.
  static Result<Listener> open(const std::string& host, uint16_t port);

  uint16_t port() const { return port_; }

  // Hands each new connection to `take`. Once stopped, connections are refused.
  Task<> accept(std::function<void(Accepted)> take, Cancellation& stop) const;

 private:
  Listener(Descriptor socket, uint16_t port) : socket_(std::move(socket)), port_(port) {}

  Descriptor socket_;
  uint16_t port_;
};

}  // namespace warmroute::http
