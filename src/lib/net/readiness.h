#pragma once

#include "lib/async/wakeup.h"

struct uv_poll_s;

namespace warmroute::http {

// Follows a descriptor on the current loop, for one coroutine at a time. Interest is dropped only
// after an event that nobody wanted, so a busy connection makes no epoll_ctl calls.
class Readiness {
 public:
  enum Event { kReadable = 1, kWritable = 2 };

  // The descriptor must stay open for longer than this object lives.
  explicit Readiness(int descriptor);
  Readiness(const Readiness&) = delete;
  Readiness& operator=(const Readiness&) = delete;
  ~Readiness();

  Wakeup::Wait wait(int events, TimePoint deadline, Cancellation* cancellation);

  void interrupt() { wakeup_.notify(); }

  // False when a read is known to find nothing, which saves the system call.
  bool maybe_readable() const { return maybe_readable_ || hung_up_; }
  void mark_drained() { maybe_readable_ = false; }

  // Cancels `watcher` when the peer has hung up. Null ends the watch.
  void watch_hangup(Cancellation* watcher);

 private:
  void on_events(int status, int events);
  void arm(int events);

  uv_poll_s* handle_;
  Wakeup wakeup_;
  Cancellation* hangup_watcher_ = nullptr;
  int armed_ = 0;
  int wanted_ = 0;
  bool maybe_readable_ = true;
  bool hung_up_ = false;
};

}  // namespace warmroute::http
