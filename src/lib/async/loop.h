#pragma once

#include <coroutine>
#include <functional>
#include <memory>

#include "lib/async/task.h"
#include "lib/base/clock.h"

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

  uv_loop_s* native();

 private:
  struct State;
  std::unique_ptr<State> state_;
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
