#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "lib/async/task.h"
#include "lib/http/server.h"
#include "lib/net/listener.h"
#include "proxy/loop_context.h"

namespace warmroute {

// The threads that serve clients, one event loop each. The first accepts connections and deals
// them out in turn. Call it from the control loop.
class ServingLoops {
 public:
  // Each is called on the loop that it is for.
  using MakeContext = std::function<std::unique_ptr<LoopContext>()>;
  struct Port {
    const http::Listener& listener;
    std::function<http::Service(LoopContext&)> make_service;
  };

  // Blocks until the threads run.
  ServingLoops(size_t count, std::vector<Port> ports, const http::ServerLimits& limits,
               http::ServerCommons& commons, MakeContext make_context);
  // Cancels what is still open, and blocks until the threads end.
  ~ServingLoops();

  void discourage_keep_alive();
  // Takes no more connections and waits for open requests, until the deadline or `give_up`.
  Task<> drain(TimePoint deadline, Cancellation& give_up);

 private:
  struct Thread;
  Task<> serve(Thread& thread);
  void deal(size_t port, http::Accepted accepted);

  const std::vector<Port> ports_;
  const http::ServerLimits limits_;
  http::ServerCommons& commons_;
  const MakeContext make_context_;
  std::vector<std::unique_ptr<Thread>> threads_;
  std::vector<size_t> next_thread_;  // by port; used only on the first loop
};

}  // namespace warmroute
