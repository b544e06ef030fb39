#pragma once

#include <cstddef>

#include "lib/async/task.h"
#include "lib/async/wakeup.h"

namespace warmroute {

// Tasks that run side by side on the current loop. Await join() or stop() before destroying it.
class TaskGroup {
 public:
  ~TaskGroup() { INVARIANT(running_ == 0); }

  // Runs `task` up to its first wait before returning. An exception from it ends the process.
  void spawn(Task<> task);

  // For the tasks to pass to their waits.
  Cancellation& cancellation() { return cancellation_; }
  size_t size() const { return running_; }

  // Waits until no task runs. False if the deadline or `give_up` came first.
  Task<bool> join(TimePoint deadline = kNever, Cancellation* give_up = nullptr);
  // Cancels, then joins.
  Task<> stop();

 private:
  struct Detached;
  Detached run(Task<> task);

  size_t running_ = 0;
  Cancellation cancellation_;
  Wakeup emptied_;
};

}  // namespace warmroute
