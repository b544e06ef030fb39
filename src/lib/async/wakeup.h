#pragma once

#include <coroutine>

#include "lib/async/loop.h"
#include "lib/async/task.h"
#include "lib/base/clock.h"

namespace warmroute {

class Wakeup;

enum class Woken { notified, timed_out, cancelled };

// Ends every wait that was given it, now and later. For one loop only.
class Cancellation {
 public:
  Cancellation() = default;
  // Cancelled whenever `parent` is, but not the reverse. `parent` may be null, or must outlive it.
  explicit Cancellation(Cancellation* parent);
  Cancellation(const Cancellation&) = delete;
  Cancellation& operator=(const Cancellation&) = delete;
  ~Cancellation();

  // The waiters resume after the caller has returned to the loop.
  void cancel();
  bool cancelled() const { return cancelled_; }

 private:
  friend class Wakeup;
  bool cancelled_ = false;
  Wakeup* first_waiter_ = nullptr;
  Cancellation* parent_ = nullptr;
  Cancellation* first_child_ = nullptr;
  Cancellation* next_sibling_ = nullptr;
  [[no_unique_address]] OwningLoop loop_;
};

// Where one coroutine waits for notify(), a deadline or a cancellation. For one loop only.
// notify() does nothing if nobody waits, so check your own condition before each wait.
class Wakeup {
 public:
  class [[nodiscard]] Wait {
   public:
    bool await_ready() const { return cancellation_ != nullptr && cancellation_->cancelled(); }
    void await_suspend(std::coroutine_handle<> coroutine);
    Woken await_resume() const { return woken_; }

   private:
    friend class Wakeup;
    Wait(Wakeup& wakeup, TimePoint deadline, Cancellation* cancellation)
        : wakeup_(wakeup), deadline_(deadline), cancellation_(cancellation) {}

    Wakeup& wakeup_;
    TimePoint deadline_;
    Cancellation* cancellation_;
    std::coroutine_handle<> coroutine_;
    Woken woken_ = Woken::cancelled;
  };

  Wakeup() : timer_([this] { on_timer(); }) {}
  ~Wakeup() { INVARIANT(!has_waiter()); }

  Wait wait(TimePoint deadline = kNever, Cancellation* cancellation = nullptr) {
    return {*this, deadline, cancellation};
  }
  bool has_waiter() const { return wait_ != nullptr; }

  // The waiter resumes after the caller has returned to the loop.
  void notify();
  // Runs the waiter before returning, and that may destroy this object.
  void notify_now();

 private:
  friend class Cancellation;
  std::coroutine_handle<> end_wait(Woken woken);
  void on_timer();

  Timer timer_;
  Wait* wait_ = nullptr;
  Wakeup* previous_ = nullptr;
  Wakeup* next_ = nullptr;
  [[no_unique_address]] OwningLoop loop_;
};

// These give false if cancelled.
Task<bool> sleep_until(TimePoint deadline, Cancellation* cancellation = nullptr);
Task<bool> sleep_for(Duration duration, Cancellation* cancellation = nullptr);

// Lets the loop serve others before going on.
inline auto yield_to_loop() {
  struct Yield : std::suspend_always {
    void await_suspend(std::coroutine_handle<> self) { Loop::current().resume_soon(self); }
  };
  return Yield{};
}

}  // namespace warmroute
