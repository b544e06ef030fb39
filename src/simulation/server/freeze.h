#pragma once

#include <string>
#include <unordered_set>

#include "lib/async/task.h"
#include "lib/async/wakeup.h"

namespace warmroute::sim {

// How much of an engine has stopped, and the requests that wait for it to go on.
class Freeze {
 public:
  // vLLM's core is the process that schedules and computes. Another process serves HTTP.
  enum class Extent { none, core, process };

  void set(Extent extent);
  bool covers(Extent part) const { return extent_ >= part; }
  // Waits while `part` is stopped. False if cancelled.
  Task<bool> wait_for(Extent part, Cancellation& cancellation);

  // /metrics as it was when the core stopped, since only the core can change it.
  std::string metrics_page;

 private:
  Extent extent_ = Extent::none;
  std::unordered_set<Wakeup*> waiting_;
};

}  // namespace warmroute::sim
