#pragma once

#include <string_view>

#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "lib/base/clock.h"
#include "lib/net/error.h"
#include "lib/net/readiness.h"

namespace warmroute::http {

class Connection;

// A connection after an upgrade, which one coroutine reads while another writes it.
class Duplex {
 public:
  explicit Duplex(Connection& connection) : connection_(connection) {}

  // Empty when the peer has closed. The piece is valid until the caller next waits or reads.
  Task<IoResult<std::string_view>> read(Cancellation& cancellation);
  // Is done with `bytes` before it first waits. Fails if the peer takes none for `timeout`.
  Task<IoResult<>> write(std::string_view bytes, Duration timeout, Cancellation& cancellation);
  void end_writing();

 private:
  // In place of Socket::unblocked(). It may also end for the other direction's event.
  Task<Woken> unblocked(Readiness::Event event, TimePoint deadline, Cancellation& cancellation);

  Connection& connection_;
  // A socket takes one waiter. So the first to come waits there for both, and wakes the second.
  int wanted_ = 0;
  Cancellation* first_waiter_ = nullptr;  // makes it look at `wanted_` again
  Wakeup second_waiter_;
};

}  // namespace warmroute::http
