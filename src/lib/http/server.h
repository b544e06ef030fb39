#pragma once

#include <functional>
#include <list>

#include "lib/async/published.h"
#include "lib/async/task_group.h"
#include "lib/http/exchange.h"
#include "lib/http/server_limits.h"
#include "lib/net/listener.h"
#include "lib/net/tls.h"

namespace warmroute::http {

class Http2Stream;

using Handler = std::function<Task<>(Exchange&)>;

// A request that has come over HTTP/2.
struct OpenedStream {
  Peer& peer;
  Http2Stream& stream;
  const RequestHead& head;
  std::optional<Error> refusal;  // set if the server has no room for it
};

// What a port offers.
struct Service {
  Handler handler;
  // If set, it takes the gRPC calls in place of `handler`.
  std::function<Task<>(OpenedStream)> grpc_handler;
  // Once that has a value, every new connection speaks TLS.
  const Published<TlsContext>* tls = nullptr;
  ErrorEditor edit_error = nullptr;
};

// Runs a handler, and answers 500 if it throws.
Task<> handle(const Handler& handler, Exchange& exchange);

// Serves HTTP/1 and HTTP/2 on the current loop. Await stop() before destroying it.
class Server {
 public:
  Server(const ServerLimits& limits, Service service, ServerCommons* commons);
  Server(const ServerLimits& limits, Handler handler)
      : Server(limits, Service{std::move(handler)}, nullptr) {}

  // The listener must outlive stop().
  void accept_from(const Listener& listener);
  // Takes a connection that another loop accepted.
  void adopt(Accepted accepted);

  // From now on each HTTP/1 reply closes its connection, and gRPC clients are sent away. That moves
  // clients to other replicas.
  void discourage_keep_alive();
  // Stops accepting, closes idle connections and lets open exchanges end. Those still open at the
  // deadline, or when `give_up` fires, are cancelled.
  Task<> stop(TimePoint deadline, Cancellation* give_up = nullptr);

 private:
  Task<> serve(Accepted accepted);

  Task<bool> serve_one(Peer& peer, bool surplus);
  Task<> serve_http2(Peer& peer, bool surplus);
  Task<> serve_stream(Peer& peer, std::unique_ptr<Http2Stream> stream, bool surplus);

  ServerLimits limits_;
  ServerLimits surplus_limits_;  // for connections past the limit
  Service service_;
  ServerCommons* commons_;
  TaskGroup acceptors_;
  TaskGroup connections_;
  std::list<Peer*> peers_;
  std::list<Peer*> surplus_peers_;  // those of them that are past the limit, oldest first
  bool keep_alive_ = true;
};

}  // namespace warmroute::http
