#include "lib/http/http2/session.h"

#include <nghttp2/nghttp2.h>

#include <vector>

namespace warmroute::http {
namespace {

using IoStatus = Socket::Transfer::Status;

// Clients open another connection for more.
constexpr uint32_t kMaxStreams = 1024;
// Most prompts fit, and so arrive without a round trip.
constexpr uint32_t kStreamWindowBytes = 1 << 20;
// It is granted again as bytes arrive, so that a stream which is not read holds up no other.
constexpr int32_t kConnectionWindowBytes = 16 << 20;
constexpr size_t kWriteBytes = 64 << 10;
// For a client that does not answer the notice to go away.
constexpr Duration kTimeToGoAway = std::chrono::seconds(1);

std::string_view text_at(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// nghttp2 copies them, and puts the names in lower case.
std::vector<nghttp2_nv> name_value_pairs(std::span<const Header> headers) {
  auto bytes_of = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  std::vector<nghttp2_nv> pairs;
  pairs.reserve(headers.size());
  for (const auto& [name, value] : headers)
    pairs.push_back({bytes_of(name), bytes_of(value), name.size(), value.size(), 0});
  return pairs;
}

bool ends_stream(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

}  // namespace

struct Http2Session::Callbacks {
  static Http2Session& self(void* user) { return *static_cast<Http2Session*>(user); }

  static int on_begin_headers(nghttp2_session* /*native*/, const nghttp2_frame* frame, void* user) {
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST) return 0;
    self(user).opening_ = std::make_unique<Http2Stream>(self(user), frame->hd.stream_id);
    return 0;
  }

  static int on_header(nghttp2_session* /*native*/, const nghttp2_frame* frame, const uint8_t* name,
                       size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/,
                       void* user) {
    Http2Session& session = self(user);
    Http2Stream* stream = session.find(frame->hd.stream_id);
    // A request's trailers are dropped.
    if (stream != nullptr && (!session.accept_ || stream == session.opening_.get()))
      stream->head_.add(text_at(name, name_size), text_at(value, value_size));
    return 0;
  }

  static int on_data(nghttp2_session* native, uint8_t /*flags*/, int32_t id, const uint8_t* data,
                     size_t size, void* user) {
    nghttp2_session_consume_connection(native, size);
    if (Http2Stream* stream = self(user).find(id)) stream->on_data(text_at(data, size));
    return 0;
  }

  static int on_frame(nghttp2_session* native, const nghttp2_frame* frame, void* user) {
    Http2Session& session = self(user);
    // The client has seen the notice, so no further request is on its way.
    if (frame->hd.type == NGHTTP2_PING && (frame->hd.flags & NGHTTP2_FLAG_ACK) != 0 &&
        session.is_going_away_) {
      nghttp2_submit_goaway(native, NGHTTP2_FLAG_NONE,
                            nghttp2_session_get_last_proc_stream_id(native), NGHTTP2_NO_ERROR,
                            nullptr, 0);
    }
    Http2Stream* stream = session.find(frame->hd.stream_id);
    if (stream == nullptr) return 0;
    if (ends_stream(*frame)) stream->on_event(Http2Stream::kEndOfInput);
    if (frame->hd.type == NGHTTP2_HEADERS && stream == session.opening_.get()) {
      if (session.is_stopping_) {
        stream->on_event(Http2Stream::kServerStop);
        session.go_away();
      }
      session.streams_.emplace(stream->id_, stream);
      session.opened_.push_back(std::move(session.opening_));
    }
    return 0;
  }

  static int on_frame_sent(nghttp2_session* native, const nghttp2_frame* frame, void* user) {
    // Not sooner, because nghttp2 would send the ping ahead of the notice to go away.
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.last_stream_id == INT32_MAX)
      nghttp2_submit_ping(native, NGHTTP2_FLAG_NONE, nullptr);
    Http2Stream* stream = ends_stream(*frame) ? self(user).find(frame->hd.stream_id) : nullptr;
    if (stream == nullptr) return 0;
    stream->is_sent_whole_ = true;
    stream->wakeup_.notify();
    return 0;
  }

  static int on_close(nghttp2_session* /*native*/, int32_t id, uint32_t /*code*/, void* user) {
    Http2Stream* stream = self(user).find(id);
    if (stream == nullptr) return 0;
    stream->is_closed_ = true;
    const bool is_whole = stream->is_sent_whole_ && stream->has_input_ended();
    stream->on_event(is_whole ? Http2Stream::kEndOfInput : Http2Stream::kReset);
    return 0;
  }

  static ssize_t fill_frame(nghttp2_session* /*native*/, int32_t id, uint8_t* into, size_t room,
                            uint32_t* flags, nghttp2_data_source* /*source*/, void* user) {
    Http2Stream* stream = self(user).find(id);
    if (stream == nullptr) return NGHTTP2_ERR_DEFERRED;
    return stream->fill_frame({reinterpret_cast<char*>(into), room}, *flags);
  }

  static constexpr nghttp2_data_provider kBody{.read_callback = fill_frame};
};

Http2Session::Http2Session(Connection& connection, const ServerLimits& limits, MemoryBudget* budget,
                           Accept accept)
    : connection_(connection), limits_(limits), budget_(budget), accept_(std::move(accept)) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_option* options = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, Callbacks::on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::on_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, Callbacks::on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::on_close);
    nghttp2_option_set_no_auto_window_update(options, 1);
    const uint64_t resets = limits.max_resets_per_second;
    nghttp2_option_set_stream_reset_rate_limit(options, /*burst=*/10 * resets, resets);
    nghttp2_option_set_no_closed_streams(options, 1);
    (accept_ ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(&native_, callbacks, this,
                                                                          options);
  }
  nghttp2_session_callbacks_del(callbacks);
  nghttp2_option_del(options);
  if (native_ == nullptr) throw std::bad_alloc();
  const nghttp2_settings_entry settings[] = {
      {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxStreams},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kStreamWindowBytes},
      {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}};
  nghttp2_submit_settings(native_, NGHTTP2_FLAG_NONE, settings, accept_ ? 2 : 3);
  nghttp2_session_set_local_window_size(native_, NGHTTP2_FLAG_NONE, 0, kConnectionWindowBytes);
}

Http2Session::~Http2Session() {
  opening_.reset();
  opened_.clear();
  INVARIANT(streams_.empty());
  nghttp2_session_del(native_);
}

Task<> Http2Session::run(Cancellation& stop) {
  for (;;) {
    const IoStatus read = try_read();
    if (read == IoStatus::failed) break;
    has_served_ |= !opened_.empty();
    for (auto& stream : std::exchange(opened_, {})) accept_(std::move(stream));
    const IoStatus written = try_write();
    if (written == IoStatus::failed) break;
    if (read == IoStatus::moved) continue;
    const Woken woken =
        co_await connection_.socket().unblocked(idle_deadline(), &stop, Readiness::kReadable);
    if (woken == Woken::cancelled) co_return;
    if (Clock::now() < idle_deadline()) continue;
    nghttp2_session_terminate_session(native_, NGHTTP2_NO_ERROR);
    try_write();
    break;
  }
  reset_streams();
}

IoStatus Http2Session::try_read() {
  const std::span<char> buffer = Loop::current().read_buffer();
  const Socket::Transfer read = connection_.try_read(buffer);
  if (read.status == IoStatus::blocked) return read.status;
  const bool is_understood =
      read.status == IoStatus::moved &&
      nghttp2_session_mem_recv(native_, reinterpret_cast<uint8_t*>(buffer.data()), read.bytes) >= 0;
  return is_understood ? IoStatus::moved : IoStatus::failed;
}

IoStatus Http2Session::try_write() {
  for (;;) {
    if (written_bytes_ == output_.size()) {
      output_.clear();
      written_bytes_ = 0;
      while (output_.size() < kWriteBytes) {
        const uint8_t* bytes = nullptr;
        const ssize_t size = nghttp2_session_mem_send(native_, &bytes);
        if (size < 0) return IoStatus::failed;
        if (size == 0) break;
        output_ += text_at(bytes, size);
      }
    }
    if (output_.empty()) break;
    const std::string_view rest = std::string_view(output_).substr(written_bytes_);
    const Socket::Transfer written = connection_.socket().try_write({&rest, 1});
    if (written.status == IoStatus::blocked) return written.status;
    if (written.status != IoStatus::moved) return IoStatus::failed;
    written_bytes_ += written.bytes;
  }
  if (streams_.empty()) std::string().swap(output_);
  const bool is_in_use =
      (nghttp2_session_want_read(native_) | nghttp2_session_want_write(native_)) != 0;
  return is_in_use ? IoStatus::moved : IoStatus::failed;
}

TimePoint Http2Session::idle_deadline() const {
  if (!accept_ || !streams_.empty()) return kNever;
  if (is_going_away_ && output_.empty()) return idle_since_ + kTimeToGoAway;
  if (is_stopping_ && output_.empty()) return idle_since_;
  return deadline_after(idle_since_, has_served_ ? limits_.idle_timeout : limits_.head_timeout);
}

void Http2Session::wake() {
  if (nghttp2_session_want_write(native_) != 0 || streams_.empty())
    connection_.socket().interrupt();
}

void Http2Session::reset_streams() {
  has_ended_ = true;
  for (const auto& [id, stream] : streams_) stream->reset();
}

std::unique_ptr<Http2Stream> Http2Session::open(std::span<const Header> headers) {
  if (has_ended_ || nghttp2_session_check_request_allowed(native_) == 0) return nullptr;
  const std::vector<nghttp2_nv> pairs = name_value_pairs(headers);
  const int32_t id = nghttp2_submit_request(native_, nullptr, pairs.data(), pairs.size(),
                                            &Callbacks::kBody, nullptr);
  if (id < 0) return nullptr;
  auto stream = std::make_unique<Http2Stream>(*this, id);
  streams_.emplace(id, stream.get());
  wake();
  return stream;
}

void Http2Session::go_away() {
  if (std::exchange(is_going_away_, true)) return;
  idle_since_ = Clock::now();
  nghttp2_submit_shutdown_notice(native_);
  wake();
}

void Http2Session::announce_stop() {
  is_stopping_ = true;
  wake();
  for (const auto& [id, stream] : streams_) stream->on_event(Http2Stream::kServerStop);
}

Http2Stream* Http2Session::find(int32_t id) const {
  if (opening_ && opening_->id_ == id) return opening_.get();
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : found->second;
}

void Http2Session::forget(int32_t id) {
  if (streams_.erase(id) == 0 || !streams_.empty()) return;
  idle_since_ = Clock::now();
  wake();
}

void Http2Session::submit_response(int32_t id, std::span<const Header> headers, bool ends) {
  const std::vector<nghttp2_nv> pairs = name_value_pairs(headers);
  nghttp2_submit_response(native_, id, pairs.data(), pairs.size(),
                          ends ? nullptr : &Callbacks::kBody);
  wake();
}

void Http2Session::submit_interim(int32_t id, int status) {
  const std::string text = std::to_string(status);
  const Header header{":status", text};
  nghttp2_submit_headers(native_, NGHTTP2_FLAG_NONE, id, nullptr,
                         name_value_pairs({&header, 1}).data(), 1, nullptr);
  wake();
}

void Http2Session::submit_trailers(int32_t id, std::span<const Header> headers) {
  nghttp2_submit_trailer(native_, id, name_value_pairs(headers).data(), headers.size());
}

}  // namespace warmroute::http
