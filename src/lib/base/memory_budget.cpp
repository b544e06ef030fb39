#include "lib/base/memory_budget.h"

#include <algorithm>

namespace warmroute {
namespace {

constexpr size_t kLargeChargeBytes = 1 << 20;

}  // namespace

bool MemoryBudget::Charge::resize(size_t bytes) {
  if (budget_ == nullptr || bytes == bytes_) return true;
  const size_t change = bytes - bytes_;  // unsigned wrap-around makes this work for shrinking
  const size_t used = budget_->used_.fetch_add(change, std::memory_order_relaxed) + change;
  if (bytes > bytes_ && used > budget_->limit_for(bytes)) {
    budget_->used_.fetch_sub(change, std::memory_order_relaxed);
    return false;
  }
  if (owner_ != nullptr) owner_->fetch_add(change, std::memory_order_relaxed);
  bytes_ = bytes;
  return true;
}

bool MemoryBudget::Charge::assign_to(uint64_t owner) {
  if (budget_ == nullptr) return true;
  owner_ = &budget_->owners_[owner % budget_->owners_.size()];
  const size_t held = owner_->fetch_add(bytes_, std::memory_order_relaxed);
  return held == 0 || held + bytes_ <= budget_->share_of_one_owner();
}

size_t MemoryBudget::limit_for(size_t bytes) const {
  if (bytes <= kLargeChargeBytes) return limit_;
  return is_tight_ ? 0 : limit_for_large_;
}

// Twice what is free. So one owner gets two thirds, two get two fifths each, and there is always
// room left for an owner that holds little.
size_t MemoryBudget::share_of_one_owner() const {
  return is_tight_ ? kLargeChargeBytes : 2 * (limit_ - std::min(limit_, used()));
}

}  // namespace warmroute
