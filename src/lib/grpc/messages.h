#pragma once

#include "lib/http/http2/stream.h"

// gRPC's framing of messages on an HTTP/2 stream, for either end.
namespace warmroute::grpc {

struct Message {
  std::string_view bytes;  // valid until the caller next waits
  bool is_compressed = false;
};

// Nothing if the peer has ended the stream after a whole message.
Task<http::IoResult<std::optional<Message>>> read_message(http::Http2Stream& stream,
                                                          size_t max_bytes, TimePoint deadline,
                                                          Cancellation* cancellation);
void send_message(http::Http2Stream& stream, Message message);

enum class Status { ok = 0, invalid_argument = 3, unimplemented = 12, unavailable = 14 };

// Ends a server's side of a call.
void end_reply(http::Http2Stream& stream, Status status = Status::ok, std::string_view text = {});

}  // namespace warmroute::grpc
