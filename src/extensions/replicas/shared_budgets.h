#pragma once

#include <optional>
#include <string>

#include "extensions/access/daily_budgets.h"
#include "extensions/replicas/store_connection.h"

namespace warmroute::replicas {

// The daily budgets' totals, as one sorted set for each day in the store. Each replica adds what it
// has spent and reads the sums. It also raises a sum to what it last knew, which repairs a store
// that has lost its data.
class SharedBudgets {
 public:
  SharedBudgets(const std::string& prefix, DailyBudgets& budgets)
      : key_prefix_(prefix + ":budgets:v1:"), budgets_(budgets) {}

  // Does nothing if the last exchange was a moment ago, unless this is the last. A refusal is no
  // failure, since the rest of the sharing does without the budgets.
  Task<Result<>> exchange(StoreConnection& connection, bool is_last, Cancellation& stop);
  // Of the last commands sent.
  const std::optional<std::string>& refusal() const { return refusal_; }

 private:
  const std::string key_prefix_;
  DailyBudgets& budgets_;
  TimePoint due_at_;
  std::optional<std::string> refusal_;
};

}  // namespace warmroute::replicas
