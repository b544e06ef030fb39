#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "lib/base/memory_budget.h"
#include "lib/http/head_builder.h"

namespace warmroute::http {

class Http2Session;

// One request and its reply on an HTTP/2 connection, at either end. It is for one coroutine, and
// must not outlive its session. Destroying it while it is open resets it.
class Http2Stream {
 public:
  // The loss of the connection counts as a reset.
  enum Event { kReset = 1, kEndOfInput = 2, kServerStop = 4 };

  Http2Stream(Http2Session& session, int32_t id);
  Http2Stream(const Http2Stream&) = delete;
  Http2Stream& operator=(const Http2Stream&) = delete;
  ~Http2Stream();

  // The headers that have come. On a client's stream the trailers join them.
  HeadBuilder& head() { return head_; }
  // Cancels `watcher` at any of the events, also a past one. Null ends the watch.
  void watch(Cancellation* watcher, int events = kReset);

  // Waits until `bytes` are unread, or the peer has sent all. The peer may send one window beyond
  // what is waited for, and all that is unread counts against the session's budget.
  Task<IoResult<>> receive(size_t bytes, TimePoint deadline, Cancellation* cancellation);
  // Valid until the caller next waits.
  std::string_view unread() const { return std::string_view(input_).substr(read_bytes_); }
  void consume(size_t bytes);
  bool has_input_ended() const { return (events_ & kEndOfInput) != 0; }
  bool is_read_whole() const { return has_input_ended() && unread().empty() && !is_over_budget_; }
  bool is_reset() const { return (events_ & kReset) != 0; }

  // These never wait. The first is for a server, and takes the pseudo-headers first.
  void send_head(std::span<const Header> headers, bool ends);
  bool has_sent_head() const { return has_sent_head_; }
  void send_interim_head(int status);
  void send(std::string_view bytes);
  void end(Headers trailers = {});

  // Waits while much is unsent. False if the stream is reset, which it is if the peer takes nothing
  // for `timeout`.
  Task<bool> flush(Duration timeout);
  bool has_unsent_bytes() const { return sent_bytes_ < output_.size(); }
  // Lets a stream that has been ended go out whole, and discards what the peer still sends.
  Task<> close(Duration timeout);

 private:
  friend class Http2Session;

  void on_data(std::string_view bytes);
  void on_event(Event event);
  // Gives nghttp2's count or error code.
  ptrdiff_t fill_frame(std::span<char> frame, uint32_t& flags);
  void grant_window();
  void reset();

  Http2Session& session_;
  int32_t id_;
  HeadBuilder head_;
  Wakeup wakeup_;
  Cancellation* watcher_ = nullptr;
  int watched_events_ = 0;
  int events_ = 0;

  std::string input_;
  MemoryBudget::Charge input_charge_;
  size_t read_bytes_ = 0;       // of input_
  size_t wanted_bytes_ = 0;     // of those unread
  size_t ungranted_bytes_ = 0;  // the last that came, for which the peer has no new window yet
  bool is_over_budget_ = false;

  std::string output_;
  size_t sent_bytes_ = 0;  // of output_
  Headers trailers_;
  bool has_sent_head_;
  bool has_output_ended_ = false;
  bool is_sent_whole_ = false;
  bool is_flushing_ = false;
  bool is_closed_ = false;
};

}  // namespace warmroute::http
