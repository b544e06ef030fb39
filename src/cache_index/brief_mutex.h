#pragma once

#include <atomic>
#include <shared_mutex>

namespace warmroute {

// A reader-writer lock for sections of microseconds, with readers that must not be kept waiting.
class BriefMutex {
 public:
  BriefMutex();

  void lock();
  void unlock();
  void lock_shared();
  void unlock_shared() { mutex_.unlock_shared(); }

 private:
  std::shared_mutex mutex_;
  std::atomic<int> sleeping_readers_ = 0;
  // Spinning beats going to sleep, unless the holder needs this very core.
  bool has_one_core_ = false;
};

}  // namespace warmroute
