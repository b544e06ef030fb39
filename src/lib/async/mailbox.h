#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "lib/async/loop.h"
#include "lib/async/wakeup.h"

namespace warmroute {

// Carries one value from any thread to a coroutine on the loop that made the mailbox. The
// receiver may give up and go; a late value is then destroyed.
template <class T>
class Mailbox {
  struct Shared {
    std::shared_ptr<LoopInbox> inbox;
    std::mutex mutex;
    std::optional<T> value;
    std::atomic<Wakeup*> receiver;
  };

 public:
  class Sender {
   public:
    // Any thread; never blocks.
    void send(T value) const {
      {
        std::lock_guard lock(shared_->mutex);
        shared_->value.emplace(std::move(value));
      }
      shared_->inbox->post([weak = std::weak_ptr(shared_)] {
        auto shared = weak.lock();
        if (Wakeup* receiver = shared ? shared->receiver.load() : nullptr) receiver->notify_now();
      });
    }
    // True once nobody wants the value, so that queued work can be skipped.
    bool abandoned() const { return shared_->receiver == nullptr; }

   private:
    friend class Mailbox;
    explicit Sender(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {}
    std::shared_ptr<Shared> shared_;
  };

  Mailbox() {
    shared_->inbox = Loop::current().inbox();
    shared_->receiver = &wakeup_;
  }
  ~Mailbox() { shared_->receiver = nullptr; }

  Sender sender() const { return Sender(shared_); }

  // Nothing if the deadline or the cancellation came first.
  Task<std::optional<T>> receive(TimePoint deadline = kNever,
                                 Cancellation* cancellation = nullptr) {
    std::optional<T> value = take();
    for (bool waiting = true; !value && waiting; value = take()) {
      waiting = co_await wakeup_.wait(deadline, cancellation) == Woken::notified;
    }
    co_return value;
  }

  // The value, if it has been sent.
  std::optional<T> take() {
    std::lock_guard lock(shared_->mutex);
    return std::exchange(shared_->value, std::nullopt);
  }

 private:
  Wakeup wakeup_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace warmroute
