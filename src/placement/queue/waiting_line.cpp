#include "placement/queue/waiting_line.h"

#include <algorithm>

namespace warmroute {

void WaitingLine::insert(Waiter& waiter, Duration handicap, TimePoint now) {
  const Duration timeout = settings_.max_wait / 2;
  if (now - waiter.arrived_at >= timeout) {
    waiter.place_ = {false, 0, waiter.arrived_at, ++insertions_};
  } else {
    waiter.place_ = {true, waiter.facts->priority, waiter.arrived_at + std::min(handicap, timeout),
                     ++insertions_};
  }
  waiters_.insert(&waiter);
  ++level_->requests;
  level_->bytes += waiter.facts->body_bytes;
}

void WaitingLine::erase(Waiter& waiter) {
  if (waiters_.erase(&waiter) == 0) return;
  --level_->requests;
  level_->bytes -= waiter.facts->body_bytes;
}

Waiter* WaitingLine::surplus(Waiter& newcomer) const {
  if (level_->requests <= settings_.max_requests && level_->bytes <= settings_.max_bytes) {
    return nullptr;
  }
  if (newcomer.facts->body_bytes > settings_.max_bytes) return &newcomer;
  Waiter* last = *waiters_.rbegin();
  return last->facts->priority > newcomer.facts->priority ? last : &newcomer;
}

}  // namespace warmroute
