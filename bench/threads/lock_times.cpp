#include "lock_times.h"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <cstdint>

#include "lib/base/clock.h"

namespace warmroute {
namespace {

uintptr_t pool_start = 0;
size_t pool_bytes = 0;

thread_local std::array<LockTimes, kLocks> times;
thread_local std::array<TimePoint, kLocks> taken_at;
thread_local TimePoint asked_at;  // of the first try, while a thread spins
thread_local Lock index_mode = kIndexRead;

Lock kind_of(const pthread_mutex_t* mutex) {
  return reinterpret_cast<uintptr_t>(mutex) - pool_start < pool_bytes ? kPoolLock : kOtherLock;
}

template <class Mutex>
auto real(const char* name) {
  return reinterpret_cast<int (*)(Mutex*)>(dlsym(RTLD_NEXT, name));
}

template <class Mutex>
int take(int (*function)(Mutex*), Mutex* mutex, Lock kind) {
  if (kind == kOtherLock) return function(mutex);
  if (asked_at == TimePoint()) asked_at = Clock::now();
  if (const int error = function(mutex)) return error;
  taken_at[kind] = Clock::now();
  const double waited_s = to_seconds(taken_at[kind] - asked_at);
  asked_at = {};
  times[kind].waited_s += waited_s;
  times[kind].longest_wait_s = std::max(times[kind].longest_wait_s, waited_s);
  if (kind != kPoolLock) index_mode = kind;
  return 0;
}

void note_release(Lock kind) {
  if (kind == kOtherLock) return;
  const double held_s = to_seconds(Clock::now() - taken_at[kind]);
  times[kind].held_s += held_s;
  times[kind].longest_hold_s = std::max(times[kind].longest_hold_s, held_s);
}

}  // namespace

void set_pool(const void* scheduler, size_t bytes) {
  pool_start = reinterpret_cast<uintptr_t>(scheduler);
  pool_bytes = bytes;
}

std::array<LockTimes, kLocks>& lock_times() { return times; }

}  // namespace warmroute

// NOLINTBEGIN: the names and the parameters are the C library's.
#define WARMROUTE_TIME_LOCK(name, Mutex, kind)                  \
  extern "C" int name(Mutex* mutex) noexcept {                  \
    static const auto function = warmroute::real<Mutex>(#name); \
    return warmroute::take(function, mutex, warmroute::kind);   \
  }
#define WARMROUTE_TIME_UNLOCK(name, Mutex, kind)                \
  extern "C" int name(Mutex* mutex) noexcept {                  \
    static const auto function = warmroute::real<Mutex>(#name); \
    warmroute::note_release(warmroute::kind);                   \
    return function(mutex);                                     \
  }

WARMROUTE_TIME_LOCK(pthread_mutex_lock, pthread_mutex_t, kind_of(mutex))
WARMROUTE_TIME_UNLOCK(pthread_mutex_unlock, pthread_mutex_t, kind_of(mutex))
WARMROUTE_TIME_LOCK(pthread_rwlock_rdlock, pthread_rwlock_t, kIndexRead)
WARMROUTE_TIME_LOCK(pthread_rwlock_tryrdlock, pthread_rwlock_t, kIndexRead)
WARMROUTE_TIME_LOCK(pthread_rwlock_wrlock, pthread_rwlock_t, kIndexWrite)
WARMROUTE_TIME_LOCK(pthread_rwlock_trywrlock, pthread_rwlock_t, kIndexWrite)
WARMROUTE_TIME_UNLOCK(pthread_rwlock_unlock, pthread_rwlock_t, index_mode)
// NOLINTEND
