#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

namespace warmroute::http {

// Bounds the bytes of all request bodies in memory. Any thread.
class MemoryBudget {
 public:
  // Bytes that count against the budget for as long as this lives.
  class Charge {
   public:
    // Without a budget, every size is granted.
    explicit Charge(MemoryBudget* budget = nullptr) : budget_(budget) {}
    Charge(Charge&& other) noexcept
        : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
    ~Charge() { resize(0); }

    // False, and no change, if the budget has no room.
    bool resize(size_t bytes) {
      if (budget_ == nullptr || bytes == bytes_) return true;
      const size_t change = bytes - bytes_;  // unsigned wrap-around makes this work for shrinking
      const size_t used = budget_->used_.fetch_add(change, std::memory_order_relaxed) + change;
      if (bytes > bytes_ && used > budget_->limit_for(bytes)) {
        budget_->used_.fetch_sub(change, std::memory_order_relaxed);
        return false;
      }
      bytes_ = bytes;
      return true;
    }

   private:
    MemoryBudget* budget_;
    size_t bytes_ = 0;
  };

  explicit MemoryBudget(size_t limit) : limit_(limit) {}

  size_t used() const { return used_.load(std::memory_order_relaxed); }
  // Large bodies leave a quarter free, so that a few slow uploads cannot shut everyone else out.
  size_t limit_for(size_t body_bytes) const {
    constexpr size_t kLargeBodyBytes = 1 << 20;
    return body_bytes > kLargeBodyBytes ? limit_ - limit_ / 4 : limit_;
  }

 private:
  const size_t limit_;
  std::atomic<size_t> used_ = 0;
};

}  // namespace warmroute::http
