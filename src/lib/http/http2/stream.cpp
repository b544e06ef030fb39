#include "lib/http/http2/stream.h"

#include <nghttp2/nghttp2.h>

#include <algorithm>

#include "lib/http/http2/session.h"
#include "lib/http/server_commons.h"
#include "lib/net/socket.h"

namespace warmroute::http {
namespace {

constexpr size_t kMaxUnsentBytes = 64 << 10;
// A waiting stream keeps no larger buffer.
constexpr size_t kMaxIdleBufferBytes = 1 << 10;

// Moving the rest is worth it only once half of the buffer is used up.
void drop_used(std::string& buffer, size_t& used) {
  if (used * 2 < buffer.size()) return;
  buffer.erase(0, std::exchange(used, 0));
  if (buffer.empty() && buffer.capacity() > kMaxIdleBufferBytes) std::string().swap(buffer);
}

}  // namespace

Http2Stream::Http2Stream(Http2Session& session, int32_t id)
    : session_(session),
      id_(id),
      head_(session.limits_.max_head_bytes),
      input_charge_(session.budget_),
      has_sent_head_(!session.accept_) {}

Http2Stream::~Http2Stream() {
  watcher_ = nullptr;
  reset();
  session_.forget(id_);
}

void Http2Stream::watch(Cancellation* watcher, int events) {
  watcher_ = watcher;
  watched_events_ = events;
  if (watcher != nullptr && (events_ & watched_events_) != 0) watcher->cancel();
}

void Http2Stream::on_event(Event event) {
  events_ |= event;
  watch(watcher_, watched_events_);
  wakeup_.notify();
}

void Http2Stream::reset() {
  if (std::exchange(is_closed_, true)) return;
  nghttp2_submit_rst_stream(session_.native_, NGHTTP2_FLAG_NONE, id_,
                            is_sent_whole_ ? NGHTTP2_NO_ERROR : NGHTTP2_INTERNAL_ERROR);
  session_.wake();
  on_event(kReset);
}

void Http2Stream::on_data(std::string_view bytes) {
  ungranted_bytes_ += bytes.size();
  drop_used(input_, read_bytes_);
  is_over_budget_ = is_over_budget_ || !input_charge_.resize(input_.size() + bytes.size());
  if (!is_over_budget_) input_ += bytes;
  grant_window();
  if (is_over_budget_ || unread().size() >= wanted_bytes_) wakeup_.notify();
}

void Http2Stream::grant_window() {
  const size_t unwanted = unread().size() - std::min(unread().size(), wanted_bytes_);
  if (ungranted_bytes_ <= unwanted) return;
  nghttp2_session_consume_stream(session_.native_, id_,
                                 std::exchange(ungranted_bytes_, unwanted) - unwanted);
  session_.wake();
}

void Http2Stream::consume(size_t bytes) {
  read_bytes_ += bytes;
  wanted_bytes_ = 0;
  grant_window();
}

Task<IoResult<>> Http2Stream::receive(size_t bytes, TimePoint deadline,
                                      Cancellation* cancellation) {
  wanted_bytes_ = bytes;
  grant_window();
  while (unread().size() < bytes) {
    if (is_over_budget_) co_return fail(too_many_bodies());
    if (has_input_ended()) break;
    if (is_reset()) co_return fail_with(Fault::disconnected, "the stream was reset");
    drop_used(input_, read_bytes_);
    input_charge_.resize(input_.size());
    const Woken woken = co_await wakeup_.wait(deadline, cancellation);
    if (woken != Woken::notified) co_return fail(wait_error(woken, "more of the body"));
  }
  co_return IoResult<>();
}

void Http2Stream::send_head(std::span<const Header> headers, bool ends) {
  has_sent_head_ = true;
  has_output_ended_ = ends;
  if (!is_closed_) session_.submit_response(id_, headers, ends);
}

void Http2Stream::send_interim_head(int status) {
  if (!is_closed_) session_.submit_interim(id_, status);
}

void Http2Stream::send(std::string_view bytes) {
  if (is_closed_) return;
  const bool was_idle = !has_unsent_bytes();
  output_ += bytes;
  if (was_idle) nghttp2_session_resume_data(session_.native_, id_);
  session_.wake();
}

void Http2Stream::end(Headers trailers) {
  if (std::exchange(has_output_ended_, true)) return;
  trailers_ = std::move(trailers);
  send({});
}

ptrdiff_t Http2Stream::fill_frame(std::span<char> frame, uint32_t& flags) {
  const size_t size = output_.copy(frame.data(), frame.size(), sent_bytes_);
  sent_bytes_ += size;
  drop_used(output_, sent_bytes_);
  if (is_flushing_) wakeup_.notify();
  if (has_unsent_bytes() || !has_output_ended_)
    return size > 0 ? static_cast<ptrdiff_t>(size) : NGHTTP2_ERR_DEFERRED;
  flags |= NGHTTP2_DATA_FLAG_EOF;
  if (!trailers_.text().empty()) {
    flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    session_.submit_trailers(id_, trailers_.list());
  }
  return static_cast<ptrdiff_t>(size);
}

Task<bool> Http2Stream::flush(Duration timeout) {
  const size_t allowed = has_output_ended_ ? 0 : kMaxUnsentBytes;
  is_flushing_ = true;
  while (!is_closed_ &&
         (output_.size() - sent_bytes_ > allowed || has_output_ended_ != is_sent_whole_)) {
    if (co_await wakeup_.wait(deadline_after(Clock::now(), timeout)) != Woken::notified) reset();
  }
  is_flushing_ = false;
  co_return is_sent_whole_ || !is_closed_;
}

Task<> Http2Stream::close(Duration timeout) {
  watcher_ = nullptr;
  if (!has_output_ended_) {
    // What was written before the reply broke off may say why.
    const TimePoint deadline = Clock::now() + kLingerTime;
    is_flushing_ = true;
    while (!is_closed_ && has_unsent_bytes() &&
           co_await wakeup_.wait(deadline) == Woken::notified) {
    }
    // curl drops data that comes together with a reset.
    constexpr Duration kPauseBeforeReset = std::chrono::milliseconds(50);
    if (!is_closed_) co_await sleep_for(kPauseBeforeReset);
    co_return;
  }
  co_await flush(timeout);
  for (const TimePoint deadline = Clock::now() + kLingerTime; !is_closed_;) {
    consume(unread().size());
    if (co_await wakeup_.wait(deadline) != Woken::notified || Clock::now() > deadline) break;
  }
}

}  // namespace warmroute::http
