#include "extensions/tracing/spans/outbox.h"

#include <algorithm>

namespace warmroute::spans {

Outbox::Outbox(size_t capacity, size_t batch_size)
    : capacity_(capacity), batch_size_(std::min(batch_size, (capacity + 1) / 2)) {}

bool Outbox::has_room_for(size_t items) const { return size() + items <= capacity_; }

bool Outbox::push(Parcel parcel) {
  {
    std::lock_guard lock(mutex_);
    if (items_ + parcel.items > capacity_) return false;
    items_ += parcel.items;
    parcels_.push_back(std::move(parcel));
    if (awaited_items_ == 0 || items_ < awaited_items_) return true;
    awaited_items_ = 0;
  }
  inbox_->post([weak = std::weak_ptr(wakeup_)] {
    if (auto wakeup = weak.lock()) wakeup->notify();
  });
  return true;
}

size_t Outbox::size() const {
  std::lock_guard lock(mutex_);
  return items_;
}

Task<std::vector<Parcel>> Outbox::next_batch(Duration timeout, Cancellation& stop) {
  co_await wait_for(1, kNever, stop);
  if (timeout > Duration::zero()) co_await wait_for(batch_size_, Clock::now() + timeout, stop);
  std::vector<Parcel> batch;
  std::lock_guard lock(mutex_);
  for (size_t taken = 0; !parcels_.empty(); parcels_.pop_front()) {
    taken += parcels_.front().items;
    if (taken > batch_size_ && !batch.empty()) break;
    items_ -= parcels_.front().items;
    batch.push_back(std::move(parcels_.front()));
  }
  co_return batch;
}

Task<> Outbox::wait_for(size_t items, TimePoint deadline, Cancellation& stop) {
  for (;;) {
    {
      std::lock_guard lock(mutex_);
      if (items_ >= items) co_return;
      awaited_items_ = items;
    }
    if (co_await wakeup_->wait(deadline, &stop) != Woken::notified) co_return;
  }
}

}  // namespace warmroute::spans
