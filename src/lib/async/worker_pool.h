#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "lib/async/mailbox.h"
#include "lib/async/task.h"

namespace warmroute {

// Threads for work that must not run on a loop, with a bounded queue. They start on demand, and
// at a lower priority than the loops.
class WorkerPool {
 public:
  WorkerPool(std::string thread_name, size_t max_threads, size_t max_queued);
  // Blocks until the running jobs end. Queued jobs are dropped.
  ~WorkerPool();

  // Any thread; never blocks. False if the queue is full. The job must not throw.
  bool submit(std::function<void()> job);

  // Runs `job` on the pool and resumes on the caller's loop. Gives nothing if the queue is full,
  // or the deadline or the cancellation came first. The job may then still be running, so a job
  // with a deadline or a cancellation must own what it reads.
  template <class Job, class Value = std::invoke_result_t<Job&>>
  Task<std::optional<Value>> run(Job job, TimePoint deadline = kNever,
                                 Cancellation* cancellation = nullptr) {
    Mailbox<Value> result;
    bool queued = submit([job = std::move(job), sender = result.sender()]() mutable {
      if (!sender.abandoned()) sender.send(job());
    });
    if (!queued) co_return std::nullopt;
    co_return co_await result.receive(deadline, cancellation);
  }

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace warmroute
