#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

namespace warmroute {

// For a metric.
struct MemoryUse {
  std::string_view name;
  size_t used = 0;
  size_t limit = 0;
};

// Bounds the bytes that one part of the program holds. Any thread.
class MemoryBudget {
 public:
  // Bytes that count against the budget for as long as this lives.
  class Charge {
   public:
    // Without a budget, every size is granted.
    explicit Charge(MemoryBudget* budget = nullptr) : budget_(budget) {}
    Charge(Charge&& other) noexcept { *this = std::move(other); }
    Charge& operator=(Charge&& other) noexcept {
      std::swap(budget_, other.budget_);
      std::swap(owner_, other.owner_);
      std::swap(bytes_, other.bytes_);
      return *this;
    }
    ~Charge() { resize(0); }

    size_t bytes() const { return bytes_; }
    // False, and no change, if the budget has no room.
    bool resize(size_t bytes);
    // Counts it against an owner as well, once. False if that owner has its share already.
    bool assign_to(uint64_t owner);

   private:
    MemoryBudget* budget_ = nullptr;
    std::atomic<size_t>* owner_ = nullptr;
    size_t bytes_ = 0;
  };

  // Large charges usually leave a quarter free, so that a few cannot shut everyone else out.
  explicit MemoryBudget(size_t limit, bool spares_a_quarter = true)
      : limit_(limit), limit_for_large_(spares_a_quarter ? limit - limit / 4 : limit) {}

  size_t limit() const { return limit_; }
  size_t used() const { return used_.load(std::memory_order_relaxed); }

  size_t limit_for(size_t bytes) const;
  // While it is tight, no charge and no owner may grow large.
  void set_tight(bool is_tight) { is_tight_ = is_tight; }

 private:
  size_t share_of_one_owner() const;

  const size_t limit_;
  const size_t limit_for_large_;
  std::atomic<size_t> used_ = 0;
  std::atomic<bool> is_tight_ = false;
  // By hash, so that any number of owners takes no more memory, and no lock.
  std::array<std::atomic<size_t>, 1021> owners_{};
};

}  // namespace warmroute
