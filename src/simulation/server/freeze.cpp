#include "simulation/server/freeze.h"

namespace warmroute::sim {

void Freeze::set(Extent extent) {
  extent_ = extent;
  for (Wakeup* waiter : waiting_) waiter->notify();
}

Task<bool> Freeze::wait_for(Extent part, Cancellation& cancellation) {
  while (covers(part)) {
    Wakeup changed;
    waiting_.insert(&changed);
    const Woken woken = co_await changed.wait(kNever, &cancellation);
    waiting_.erase(&changed);
    if (woken == Woken::cancelled) co_return false;
  }
  co_return true;
}

}  // namespace warmroute::sim
