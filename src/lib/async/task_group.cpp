#include "lib/async/task_group.h"

namespace warmroute {

struct TaskGroup::Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

TaskGroup::Detached TaskGroup::run(Task<> task) {
  ++running_;
  co_await task;
  if (--running_ == 0) emptied_.notify();
}

void TaskGroup::spawn(Task<> task) { run(std::move(task)); }

Task<bool> TaskGroup::join(TimePoint deadline, Cancellation* give_up) {
  while (running_ > 0) {
    if (co_await emptied_.wait(deadline, give_up) != Woken::notified) co_return false;
  }
  co_return true;
}

Task<> TaskGroup::stop() {
  cancellation_.cancel();
  co_await join();
}

}  // namespace warmroute
