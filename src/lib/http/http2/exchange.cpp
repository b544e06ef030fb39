#include "lib/http/http2/exchange.h"

#include "lib/http/server_commons.h"

namespace warmroute::http {

bool Http2Exchange::has_read_body() const {
  // nghttp2 resets a stream whose body is not of the stated length.
  if (head_.content_length) return received_bytes_ == *head_.content_length;
  return stream_.is_read_whole();
}

Task<> Http2Exchange::invite_body() {
  stream_.send_interim_head(100);
  co_return;
}

Task<IoResult<std::string_view>> Http2Exchange::receive(std::span<char> into, TimePoint deadline) {
  if (has_read_body()) co_return std::string_view();
  if (auto received = co_await stream_.receive(1, deadline, &cancellation()); !received)
    co_return fail(received.error().fault == Fault::exhausted ? out_of_budget() : received.error());
  std::string_view unread = stream_.unread();
  const std::string_view piece = take_piece(unread, into);
  stream_.consume(piece.size());
  received_bytes_ += piece.size();
  co_return piece;
}

void Http2Exchange::write_head(const Headers& headers, std::optional<uint64_t> content_length) {
  const std::string status_text = std::to_string(status());
  const std::string length_text = std::to_string(content_length.value_or(0));
  std::vector<Header> all = {{":status", status_text}, {"date", date_text()}};
  for (const Headers* some : {&headers, &std::as_const(standing_headers())}) {
    for (const Header& header : some->list()) {
      if (!is_framing_header(header.name)) all.push_back(header);
    }
  }
  if (content_length && status_has_body(status())) all.push_back({"content-length", length_text});
  sends_body_ = status_has_body(status()) && head_.method != "HEAD";
  stream_.send_head(all, !sends_body_);
}

Task<bool> Http2Exchange::send_body(std::string_view bytes, bool last) {
  if (broken_) co_return false;
  finished_ = last;
  if (sends_body_) stream_.send(bytes);
  if (last) stream_.end();
  co_return co_await stream_.flush(peer_.limits.send_silence_timeout);
}

void Http2Exchange::write_if_idle(std::string_view bytes) {
  if (sends_body_ && !finished_ && !broken_ && !stream_.has_unsent_bytes()) stream_.send(bytes);
}

}  // namespace warmroute::http
