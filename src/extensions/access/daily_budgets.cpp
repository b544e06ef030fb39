#include "extensions/access/daily_budgets.h"

#include <algorithm>
#include <utility>

namespace warmroute {
namespace {

constexpr size_t kMaxBudgetedNames = 1 << 20;

}  // namespace

DailyBudgets::Day DailyBudgets::today() {
  return floor<std::chrono::days>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::chrono::seconds DailyBudgets::time_to_next_day() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return ceil<std::chrono::seconds>(std::chrono::days(1) - now % std::chrono::days(1));
}

DailyBudgets::Total* DailyBudgets::find(std::string_view name, Day day) {
  if (day > day_) totals_.clear();
  day_ = std::max(day_, day);
  if (day < day_) return nullptr;
  if (const auto found = totals_.find(name); found != totals_.end()) return &found->second;
  if (totals_.size() == kMaxBudgetedNames) return nullptr;
  return &totals_.emplace(name, Total{std::string(name)}).first->second;
}

int64_t DailyBudgets::spend(std::string_view name, Day day, int64_t tokens) {
  std::lock_guard lock(mutex_);
  Total* total = find(name, day);
  if (total == nullptr) return 0;
  total->unshared += tokens;
  return total->tokens += tokens;
}

std::vector<DailyBudgets::Total> DailyBudgets::totals(Day day) const {
  std::vector<Total> all;
  std::lock_guard lock(mutex_);
  if (day != day_) return all;
  all.reserve(totals_.size());
  for (const auto& [name, total] : totals_) all.push_back(total);
  return all;
}

std::vector<DailyBudgets::Total> DailyBudgets::take_unshared(Day day) {
  std::vector<Total> all;
  std::lock_guard lock(mutex_);
  if (day != day_) return all;
  all.reserve(totals_.size());
  for (auto& [name, total] : totals_)
    all.push_back({name, total.tokens, std::exchange(total.unshared, 0)});
  return all;
}

void DailyBudgets::raise_to(std::string_view name, Day day, int64_t tokens) {
  std::lock_guard lock(mutex_);
  if (Total* total = find(name, day))
    total->tokens = std::max(total->tokens, tokens + total->unshared);
}

}  // namespace warmroute
