#pragma once

#include <list>
#include <memory>

#include "lib/async/wakeup.h"

namespace warmroute::batches {

// Lends a fixed amount of something to the coroutines of one loop, in the order in which they came.
class Slots {
  struct Release {
    void operator()(Slots* slots) const { slots->release(count); }
    size_t count;
  };

 public:
  using Slot = std::unique_ptr<Slots, Release>;

  explicit Slots(size_t count) : all_(count), free_(count) {}

  // Null if it was cancelled while it waited. Who asks for more than there is gets all.
  Task<Slot> take(Cancellation& cancellation, size_t count = 1);

 private:
  struct Waiter {
    size_t count = 0;
    Wakeup wakeup;
    bool granted = false;
  };

  void release(size_t count);

  const size_t all_;
  size_t free_;
  std::list<Waiter*> waiters_;
};

}  // namespace warmroute::batches
