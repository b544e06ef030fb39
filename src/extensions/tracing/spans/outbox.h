#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "lib/async/loop.h"
#include "lib/async/wakeup.h"

namespace warmroute::spans {

// Encoded items that travel together, such as the spans of one request.
struct Parcel {
  std::string bytes;
  size_t items = 1;
};

// A bounded queue from any thread to one coroutine, on the loop that made it.
class Outbox {
 public:
  // Both are counts of items. A batch is at most half the capacity: parcels may never add up to a
  // larger one, and would be refused while the receiver waits for it.
  Outbox(size_t capacity, size_t batch_size);

  // These are for any thread, and never wait for the receiver.
  bool has_room_for(size_t items) const;
  // False if there is no room.
  bool push(Parcel parcel);
  size_t size() const;

  // Waits until a batch is full, `timeout` has passed with something queued, or `stop` fires.
  // Empty only once `stop` has fired and nothing is left.
  Task<std::vector<Parcel>> next_batch(Duration timeout, Cancellation& stop);

 private:
  Task<> wait_for(size_t items, TimePoint deadline, Cancellation& stop);

  const size_t capacity_;
  const size_t batch_size_;
  const std::shared_ptr<LoopInbox> inbox_ = Loop::current().inbox();
  const std::shared_ptr<Wakeup> wakeup_ = std::make_shared<Wakeup>();

  mutable std::mutex mutex_;
  std::deque<Parcel> parcels_;
  size_t items_ = 0;
  size_t awaited_items_ = 0;  // 0 while the receiver needs no waking
};

}  // namespace warmroute::spans
