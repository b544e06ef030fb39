#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

namespace warmroute {

// An immutable value that one thread replaces and any thread reads.
template <class T>
class Published {
 public:
  using Shared = std::shared_ptr<const T>;

  // One thread's copy. Reading it takes no lock until the value has been replaced.
  class Reader {
   public:
    explicit Reader(const Published& source) : source_(source) {}

    // Copy the pointer to keep the value across a wait.
    const Shared& latest() {
      uint64_t generation = source_.generation_.load(std::memory_order_acquire);
      if (generation != generation_) {
        generation_ = generation;
        value_ = source_.get();
      }
      return value_;
    }

   private:
    const Published& source_;
    uint64_t generation_ = 0;
    Shared value_;
  };

  void set(Shared value) {
    std::lock_guard lock(mutex_);
    value_.swap(value);
    generation_.fetch_add(1, std::memory_order_release);
  }

  // Null until the first set().
  Shared get() const {
    std::lock_guard lock(mutex_);
    return value_;
  }

 private:
  mutable std::mutex mutex_;
  Shared value_;
  std::atomic<uint64_t> generation_ = 0;
};

}  // namespace warmroute
