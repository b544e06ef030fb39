#include "extensions/batches/slots.h"

#include <algorithm>

namespace warmroute::batches {

Task<Slots::Slot> Slots::take(Cancellation& cancellation, size_t count) {
  count = std::min(count, all_);
  if (waiters_.empty() && count <= free_) {
    free_ -= count;
    co_return Slot(this, Release{count});
  }
  Waiter waiter;
  waiter.count = count;
  const auto place = waiters_.insert(waiters_.end(), &waiter);
  co_await waiter.wakeup.wait(kNever, &cancellation);
  if (waiter.granted) co_return Slot(this, Release{count});
  waiters_.erase(place);
  release(0);  // those behind it may fit
  co_return nullptr;
}

void Slots::release(size_t count) {
  free_ += count;
  while (!waiters_.empty() && waiters_.front()->count <= free_) {
    Waiter& next = *waiters_.front();
    waiters_.pop_front();
    free_ -= next.count;
    next.granted = true;
    next.wakeup.notify();
  }
}

}  // namespace warmroute::batches
