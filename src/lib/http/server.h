#pragma once

#include <functional>
#include <list>

#include "lib/async/task_group.h"
#include "lib/http/exchange.h"
#include "lib/http/server_limits.h"
#include "lib/net/listener.h"

namespace warmroute::http {

using Handler = std::function<Task<>(Exchange&)>;

// Serves connections on the current loop. Await stop() before destroying it.
class Server {
 public:
  Server(const ServerLimits& limits, Handler handler, ServerCommons* commons = nullptr,
         ErrorEditor edit_error = nullptr);

  // The listener must outlive stop().
  void accept_from(const Listener& listener);
  // Takes a connection that another loop accepted.
  void adopt(Accepted accepted);

  // From now on each reply closes its connection, which moves clients to other replicas.
  void discourage_keep_alive();
  // Stops accepting, closes idle connections and lets open exchanges end. Those still open at the
  // deadline, or when `give_up` fires, are cancelled.
  Task<> stop(TimePoint deadline, Cancellation* give_up = nullptr);

 private:
  Task<> serve(Accepted accepted);

  Task<bool> serve_one(Peer& peer, bool surplus);
  Task<> handle(Exchange& exchange);

  ServerLimits limits_;
  ServerLimits surplus_limits_;  // for connections past the limit
  Handler handler_;
  ServerCommons* commons_;
  ErrorEditor edit_error_;
  TaskGroup acceptors_;
  TaskGroup connections_;
  std::list<Peer*> peers_;
  std::list<Peer*> surplus_peers_;  // those of them that are past the limit, oldest first
  bool keep_alive_ = true;
};

}  // namespace warmroute::http
