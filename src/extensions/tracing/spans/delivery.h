#pragma once

#include <string>
#include <string_view>

#include "lib/async/task_group.h"
#include "lib/base/once_a_minute.h"

// What the senders of traces share. All of it is for the control loop.
namespace warmroute::spans {

// Waits for `stop`, gives `senders` two seconds to send what is left, then cancels them.
Task<> flush_when_stopped(TaskGroup& senders, Cancellation& stop);

// Logs that a destination fails, at most once a minute, and then that it works again.
class OutageLog {
 public:
  explicit OutageLog(std::string destination) : destination_(std::move(destination)) {}

  void failed(std::string_view cause);
  void succeeded();

 private:
  std::string destination_;
  OnceAMinute warning_;
  bool has_warned_ = false;
};

}  // namespace warmroute::spans
