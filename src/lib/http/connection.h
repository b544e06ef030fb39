#pragma once

#include <string>
#include <string_view>

#include "lib/http/body_decoder.h"
#include "lib/http/message.h"
#include "lib/net/socket.h"

namespace warmroute::http {

// Reads messages from a socket. Bytes pass through the loop's read buffer, so a connection that
// is waiting holds none.
class Connection {
 public:
  explicit Connection(Descriptor descriptor) : socket_(std::move(descriptor)) {}

  Socket& socket() { return socket_; }
  bool has_unread_bytes() const { return !unread_.empty(); }

  // Never waits. Bytes that came with an earlier message are read first.
  Socket::Transfer try_read(std::span<char> into);
  // Never waits. `moved` means that a message has begun to arrive.
  Socket::Transfer::Status peek();

  // Reads a head, not yet parsed, into its storage.
  Task<IoResult<>> read_head(Head& head, size_t max_bytes, TimePoint deadline,
                             Cancellation* cancellation);

  // The next piece of a body, which is empty only at its end. Without `into`, the piece is valid
  // until the caller next waits or reads.
  Task<IoResult<std::string_view>> read_body(BodyDecoder& decoder, TimePoint deadline,
                                             Cancellation* cancellation, std::span<char> into = {});

  // Discards what the peer still sends. Closing with bytes unread would reset the connection, and
  // the peer could lose the last reply.
  Task<> linger(TimePoint deadline, Cancellation* cancellation);

  // Makes these the next bytes that are read.
  void put_back(std::string_view bytes) { unread_.insert(0, bytes); }

 private:
  Socket socket_;
  std::string unread_;
};

}  // namespace warmroute::http
