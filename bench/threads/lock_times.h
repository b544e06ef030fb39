#pragma once

#include <array>
#include <cstddef>

// Times every lock of the program, by standing in for the C library's functions.
namespace warmroute {

// The index has the only reader-writer lock.
enum Lock : size_t { kPoolLock, kIndexRead, kIndexWrite, kOtherLock, kLocks };

struct LockTimes {
  double held_s = 0;
  double waited_s = 0;
  double longest_wait_s = 0;
  double longest_hold_s = 0;
};

// A mutex within these bytes is the pool's.
void set_pool(const void* scheduler, size_t bytes);

// The calling thread's.
std::array<LockTimes, kLocks>& lock_times();

}  // namespace warmroute
