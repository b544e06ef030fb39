#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "lib/base/string_map.h"

namespace warmroute {

// What each key name with a daily budget has spent in the present UTC day. Any thread.
class DailyBudgets {
 public:
  using Day = int64_t;  // since 1970

  struct Total {
    std::string name;
    int64_t tokens = 0;
    int64_t unshared = 0;  // the part of `tokens` that the replicas' store has not been given
  };

  static Day today();
  static std::chrono::seconds time_to_next_day();

  // Adds `tokens` and gives the total, which so only grows within a day. A day that is over counts
  // for nothing.
  int64_t spend(std::string_view name, Day day, int64_t tokens);

  std::vector<Total> totals(Day day) const;
  // As `totals`, and what was unshared then counts as shared. If it does not reach the store, the
  // next `totals` make up for it.
  std::vector<Total> take_unshared(Day day);
  // What a file or the store knows, without what is unshared here. The higher figure stands.
  void raise_to(std::string_view name, Day day, int64_t tokens);

 private:
  Total* find(std::string_view name, Day day);

  mutable std::mutex mutex_;
  Day day_ = 0;
  StringMap<Total> totals_;
};

}  // namespace warmroute
