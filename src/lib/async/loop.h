#pragma once

#include <coroutine>
#include <functional>
#include <memory>
#include <span>

#include "lib/async/task.h"
#include "lib/base/clock.h"
#include "lib/base/invariant.h"

struct uv_loop_s;
struct uv_timer_s;

namespace warmroute {

// The way into a loop from other threads. It may outlive the loop; posts are then dropped.
class LoopInbox {
 public:
  virtual ~LoopInbox() = default;
  // Any thread; never blocks.
  virtual void post(std::function<void()> work) = 0;
};

// One thread's event loop, on libuv. Make, use and destroy it on that thread.
class Loop {
 public:
  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  // The loop of the calling thread.
  static Loop& current();

  // Blocks, running the loop until `task` ends. Rethrows what the task threw.
  void run(Task<> task);

  const std::shared_ptr<LoopInbox>& inbox() const;

  // Resumes a coroutine once the current callback has returned.
  void resume_soon(std::coroutine_handle<> coroutine);

  // Calls `handler` on this loop each time the process gets the signal.
  void on_signal(int number, std::function<void()> handler);

  // A buffer that all of this loop's reads share. What it holds is valid until the caller next
  // waits or reads. Builds with a sanitizer spoil it each time the loop polls.
  std::span<char> read_buffer();

  uv_loop_s* native();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// For an INVARIANT that an object is used on one loop only: the first that asks. It is empty in
// builds without a sanitizer.
class OwningLoop {
 public:
#ifdef WARMROUTE_SANITIZED
  bool is_current() {
    if (loop_ == nullptr) loop_ = &Loop::current();
    return loop_ == &Loop::current();
  }

 private:
  Loop* loop_ = nullptr;
#else
  bool is_current() { return true; }
#endif
};

// Calls back on the current loop, at the deadline or up to a millisecond after it.
class Timer {
 public:
  explicit Timer(std::function<void()> on_expiry) : on_expiry_(std::move(on_expiry)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer();

  // Replaces any earlier deadline. kNever stops the timer.
  void set(TimePoint deadline);
  TimePoint deadline() const { return deadline_; }

 private:
  std::function<void()> on_expiry_;
  TimePoint deadline_ = kNever;
  uv_timer_s* handle_ = nullptr;
};

}  // namespace warmroute
