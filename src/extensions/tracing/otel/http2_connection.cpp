#include "extensions/tracing/otel/http2_connection.h"

#include <nghttp2/nghttp2.h>

#include "lib/http/connection.h"

namespace warmroute::otel {
namespace {

using http::Fault;
using Transfer = http::Socket::Transfer;

std::string_view as_text(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

uint8_t* as_bytes(const std::string& text) {
  return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
}

auto protocol_error(ssize_t code) {
  return http::fail_with(Fault::malformed,
                         std::string("HTTP/2: ") + nghttp2_strerror(static_cast<int>(code)));
}

auto lost_connection() {
  return http::fail_with(Fault::disconnected,
                         "the connection was lost, or the server does not speak HTTP/2 there");
}

}  // namespace

struct Http2Connection::Callbacks {
  static Http2Connection& self(void* user) { return *static_cast<Http2Connection*>(user); }

  static bool fits(Http2Connection& connection, size_t bytes) {
    connection.reply_bytes_ += bytes;
    return connection.reply_bytes_ <= connection.max_reply_bytes_;
  }

  static ssize_t read_body(nghttp2_session* /*session*/, int32_t /*stream*/, uint8_t* into,
                           size_t room, uint32_t* flags, nghttp2_data_source* /*source*/,
                           void* user) {
    std::string_view& unsent = self(user).unsent_body_;
    const size_t size = unsent.copy(reinterpret_cast<char*>(into), room);
    unsent.remove_prefix(size);
    if (unsent.empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  }

  static int on_header(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                       const uint8_t* name, size_t name_size, const uint8_t* value,
                       size_t value_size, uint8_t /*flags*/, void* user) {
    if (frame->hd.stream_id != self(user).stream_) return 0;
    if (!fits(self(user), name_size + value_size)) return NGHTTP2_ERR_CALLBACK_FAILURE;
    self(user).reply_.headers[std::string(as_text(name, name_size))] = as_text(value, value_size);
    return 0;
  }

  static int on_data(nghttp2_session* /*session*/, uint8_t /*flags*/, int32_t stream,
                     const uint8_t* data, size_t size, void* user) {
    if (stream != self(user).stream_) return 0;
    if (!fits(self(user), size)) return NGHTTP2_ERR_CALLBACK_FAILURE;
    self(user).reply_.body += as_text(data, size);
    return 0;
  }

  static int on_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* user) {
    const nghttp2_frame_hd& head = frame->hd;
    const bool carries_reply = head.type == NGHTTP2_HEADERS || head.type == NGHTTP2_DATA;
    self(user).reply_is_whole_ |= carries_reply && head.stream_id == self(user).stream_ &&
                                  (head.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    return 0;
  }

  static int on_close(nghttp2_session* /*session*/, int32_t stream, uint32_t /*code*/, void* user) {
    if (stream == self(user).stream_) self(user).stream_is_open_ = false;
    return 0;
  }
};

std::string_view Http2Connection::Reply::header(std::string_view name) const {
  auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

Http2Connection::Http2Connection(http::Link link, size_t max_reply_bytes)
    : link_(std::move(link)), max_reply_bytes_(max_reply_bytes) {
  nghttp2_session_callbacks* callbacks = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc();
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::on_header);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::on_data);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::on_frame);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::on_close);
  const int made = nghttp2_session_client_new(&session_, callbacks, this);
  nghttp2_session_callbacks_del(callbacks);
  if (made != 0) throw std::bad_alloc();
  const nghttp2_settings_entry no_push{NGHTTP2_SETTINGS_ENABLE_PUSH, 0};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, &no_push, 1);
}

Http2Connection::~Http2Connection() { nghttp2_session_del(session_); }

bool Http2Connection::takes_requests() const {
  // A stream stays open if the server answered before it had read the whole body.
  return !stream_is_open_ && nghttp2_session_check_request_allowed(session_) != 0 &&
         Clock::now() < link_.retires_at;
}

Task<http::IoResult<Http2Connection::Reply>> Http2Connection::request(const RequestHeaders& headers,
                                                                      std::string_view body,
                                                                      TimePoint deadline,
                                                                      Cancellation& cancellation) {
  std::vector<nghttp2_nv> pairs;
  pairs.reserve(headers.size());
  for (const auto& [name, value] : headers) {
    pairs.push_back(
        {as_bytes(name), as_bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  }
  const nghttp2_data_provider source{.read_callback = Callbacks::read_body};
  stream_ = nghttp2_submit_request(session_, nullptr, pairs.data(), pairs.size(), &source, nullptr);
  if (stream_ < 0) co_return protocol_error(stream_);
  unsent_body_ = body;
  reply_ = {};
  reply_bytes_ = 0;
  reply_is_whole_ = false;
  stream_is_open_ = true;

  for (;;) {
    const http::IoResult<bool> read = try_read();
    // This also acknowledges the pings that came with the reply.
    const http::IoResult<> written = read ? try_write() : fail(read.error());
    if (reply_is_whole_) co_return std::move(reply_);
    if (!written) co_return fail(written.error());
    if (!stream_is_open_) co_return http::fail_with(Fault::disconnected, "the stream was reset");
    if (nghttp2_session_want_read(session_) == 0) co_return lost_connection();
    if (*read) continue;
    const Woken woken = co_await link_.connection->socket().unblocked(deadline, &cancellation,
                                                                      http::Readiness::kReadable);
    if (woken != Woken::notified) co_return fail(http::wait_error(woken, "the reply"));
    if (Clock::now() > deadline) co_return fail(http::wait_error(Woken::timed_out, "the reply"));
  }
}

http::IoResult<bool> Http2Connection::try_read() {
  char buffer[16 << 10];
  const Transfer read = link_.connection->socket().try_read(buffer);
  if (read.status == Transfer::blocked) return false;
  if (read.status != Transfer::moved) return lost_connection();
  const ssize_t used =
      nghttp2_session_mem_recv(session_, reinterpret_cast<const uint8_t*>(buffer), read.bytes);
  if (reply_bytes_ > max_reply_bytes_) {
    return http::fail_with(Fault::too_large, "the reply is too large");
  }
  if (used < 0) return protocol_error(used);
  return true;
}

http::IoResult<> Http2Connection::try_write() {
  for (;;) {
    if (unwritten_.empty()) {
      const uint8_t* bytes = nullptr;
      const ssize_t size = nghttp2_session_mem_send(session_, &bytes);
      if (size < 0) return protocol_error(size);
      if (size == 0) return {};
      unwritten_ = as_text(bytes, static_cast<size_t>(size));
    }
    const Transfer written = link_.connection->socket().try_write({&unwritten_, 1});
    if (written.status == Transfer::blocked) return {};
    if (written.status != Transfer::moved) return lost_connection();
    unwritten_.remove_prefix(written.bytes);
  }
}

}  // namespace warmroute::otel
