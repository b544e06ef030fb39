#include "lib/grpc/messages.h"

#include "lib/base/big_endian.h"
#include "lib/base/url.h"

namespace warmroute::grpc {
namespace {

// A message comes after a byte that tells whether it is compressed, and four for its length.
constexpr size_t kPrefixBytes = 5;

// The head goes out with the first message, so that the client is woken once.
void begin_reply(http::Http2Stream& stream) {
  constexpr http::Header kHead[] = {{":status", "200"}, {"content-type", "application/grpc"}};
  if (!stream.has_sent_head()) stream.send_head(kHead, false);
}

}  // namespace

Task<http::IoResult<std::optional<Message>>> read_message(http::Http2Stream& stream,
                                                          size_t max_bytes, TimePoint deadline,
                                                          Cancellation* cancellation) {
  http::IoResult<> received = co_await stream.receive(kPrefixBytes, deadline, cancellation);
  if (!received) co_return fail(std::move(received.error()));
  if (stream.unread().empty()) co_return std::optional<Message>();
  const size_t size = from_big_endian(stream.unread().substr(1, kPrefixBytes - 1));
  if (size > max_bytes) {
    co_return http::fail_with(http::Fault::too_large, "a gRPC message is larger than " +
                                                          std::to_string(max_bytes) + " bytes");
  }
  if (stream.unread().size() < kPrefixBytes + size)
    received = co_await stream.receive(kPrefixBytes + size, deadline, cancellation);
  if (!received) co_return fail(std::move(received.error()));
  const std::string_view framed = stream.unread();
  if (framed.size() < kPrefixBytes + size)
    co_return http::fail_with(http::Fault::malformed, "the stream ended within a gRPC message");
  stream.consume(kPrefixBytes + size);
  co_return std::optional(Message{framed.substr(kPrefixBytes, size), framed[0] != '\0'});
}

void send_message(http::Http2Stream& stream, Message message) {
  begin_reply(stream);
  stream.send((message.is_compressed ? '\1' : '\0') + to_big_endian(message.bytes.size(), 4));
  stream.send(message.bytes);
}

void end_reply(http::Http2Stream& stream, Status status, std::string_view text) {
  begin_reply(stream);
  http::Headers trailers;
  trailers.add("grpc-status", std::to_string(static_cast<int>(status)));
  if (!text.empty()) trailers.add("grpc-message", percent_encode(text));
  stream.end(std::move(trailers));
}

}  // namespace warmroute::grpc
