#pragma once

#include <atomic>

#include "lib/base/clock.h"

namespace warmroute {

// Keeps a fault that recurs from filling the log. Any thread.
class OnceAMinute {
 public:
  bool is_due(TimePoint now = Clock::now()) {
    TimePoint due = due_;
    return now >= due && due_.compare_exchange_strong(due, now + std::chrono::minutes(1));
  }

 private:
  std::atomic<TimePoint> due_ = TimePoint::min();
};

}  // namespace warmroute
