#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "lib/async/task_group.h"
#include "lib/base/string_map.h"

namespace warmroute {

// Keeps one task running for each key of a set that changes. For one loop only.
class KeyedTasks {
 public:
  // Makes the task for keys[index]. It should wait `first_delay`, which grows with each task
  // started in one call, so that a large fleet is not called all at once.
  using Start = std::function<Task<>(size_t index, Duration first_delay, Cancellation& stop)>;

  // Cancels the tasks whose key is gone, and starts those whose key is new.
  void keep(const std::vector<std::string>& keys, const Start& start);

  // Await this before destroying it.
  Task<> stop();

 private:
  StringMap<std::shared_ptr<Cancellation>> running_;
  TaskGroup tasks_;
};

// When to call next, every `interval`: the calls for different keys spread evenly over it.
TimePoint next_turn(std::string_view key, Duration interval, TimePoint now = Clock::now());

}  // namespace warmroute
