#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "lib/http/connection.h"
#include "lib/http/http2/stream.h"
#include "lib/http/server_limits.h"

struct nghttp2_session;

namespace warmroute::http {

// Either end of an HTTP/2 connection, on nghttp2. Only run() touches the socket, so what several
// streams send in one turn of the loop goes out in one write.
class Http2Session {
 public:
  // Gets each stream that the client opens, once its headers have come.
  using Accept = std::function<void(std::unique_ptr<Http2Stream>)>;

  // Without `accept` it is a client. `budget` may be null.
  Http2Session(Connection& connection, const ServerLimits& limits, MemoryBudget* budget,
               Accept accept = nullptr);
  Http2Session(const Http2Session&) = delete;
  Http2Session& operator=(const Http2Session&) = delete;
  ~Http2Session();

  // Reads and writes until the connection ends, which resets every stream, or until `stop`, after
  // which it can run again. A server's also ends when it has been idle for too long.
  Task<> run(Cancellation& stop);
  void reset_streams();

  // For a client. Takes the pseudo-headers first. Null if the connection takes no more requests.
  std::unique_ptr<Http2Stream> open(std::span<const Header> headers);

  // For a server: asks the client to take further requests elsewhere. Those on their way are
  // served.
  void go_away();
  // Tells the streams, and ends the connection when they have ended. It goes away only if a further
  // request comes, because some clients, such as httpx, drop their open streams at that notice.
  void announce_stop();

 private:
  friend class Http2Stream;
  struct Callbacks;

  // These two never wait, and give `failed` when the connection is of no more use.
  Socket::Transfer::Status try_read();
  Socket::Transfer::Status try_write();
  TimePoint idle_deadline() const;
  void wake();

  Http2Stream* find(int32_t id) const;
  void forget(int32_t id);
  void submit_response(int32_t id, std::span<const Header> headers, bool ends);
  void submit_interim(int32_t id, int status);
  void submit_trailers(int32_t id, std::span<const Header> headers);

  Connection& connection_;
  const ServerLimits& limits_;
  MemoryBudget* budget_;
  const Accept accept_;
  nghttp2_session* native_ = nullptr;
  std::unordered_map<int32_t, Http2Stream*> streams_;
  std::unique_ptr<Http2Stream> opening_;  // its headers are still coming
  std::vector<std::unique_ptr<Http2Stream>> opened_;
  std::string output_;
  size_t written_bytes_ = 0;
  TimePoint idle_since_ = Clock::now();
  bool has_served_ = false;
  bool is_going_away_ = false;
  bool is_stopping_ = false;
  bool has_ended_ = false;
};

}  // namespace warmroute::http
