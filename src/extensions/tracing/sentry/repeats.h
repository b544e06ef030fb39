#pragma once

#include <map>
#include <mutex>
#include <string>

#include "lib/base/clock.h"

namespace warmroute::sentry {

// An outage fails every request in the same way, which must neither use up the project's quota nor
// crowd out other errors. Any thread.
class Repeats {
 public:
  static constexpr int kMostEachMinute = 10;
  static constexpr size_t kMostKinds = 256;

  bool admit(const std::string& kind, TimePoint now) {
    std::lock_guard lock(mutex_);
    if (now >= minute_ends_at_) {
      counts_.clear();
      minute_ends_at_ = now + std::chrono::minutes(1);
    }
    if (counts_.size() == kMostKinds && !counts_.contains(kind)) return false;
    int& count = counts_[kind];
    if (count == kMostEachMinute) return false;
    ++count;
    return true;
  }

 private:
  std::mutex mutex_;
  TimePoint minute_ends_at_;
  std::map<std::string, int> counts_;
};

}  // namespace warmroute::sentry
