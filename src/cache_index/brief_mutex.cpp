#include "cache_index/brief_mutex.h"

#include <sched.h>

namespace warmroute {
namespace {

constexpr int kSpins = 4000;

}  // namespace

BriefMutex::BriefMutex() {
  cpu_set_t cores;
  has_one_core_ = sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) == 1;
}

void BriefMutex::lock() {
  for (int spin = has_one_core_ ? 0 : kSpins; spin > 0; --spin) {
    if (mutex_.try_lock()) return;
  }
  mutex_.lock();
}

void BriefMutex::unlock() {
  bool wakes_a_reader = sleeping_readers_.load(std::memory_order_relaxed) > 0;
  mutex_.unlock();
  // The reader would otherwise wait for the end of this thread's time slice.
  if (wakes_a_reader && has_one_core_) sched_yield();
}

void BriefMutex::lock_shared() {
  for (int spin = has_one_core_ ? 1 : kSpins; spin > 0; --spin) {
    if (mutex_.try_lock_shared()) return;
  }
  ++sleeping_readers_;
  mutex_.lock_shared();
  --sleeping_readers_;
}

}  // namespace warmroute
