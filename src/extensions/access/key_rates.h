#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "extensions/access/daily_budgets.h"
#include "lib/base/clock.h"
#include "lib/base/string_map.h"
#include "lib/telemetry/metrics.h"
#include "proxy/client_key.h"

namespace warmroute {

// What each key name has spent of its limits. A rate's spending drains away at the key's rate, and
// a minute's worth may be spent at once. Any thread.
class KeyRates {
 public:
  struct Refusal {
    std::string_view limit;  // its name in the key file
    Duration retry_after;
  };

  // What is left of one limit, which is 0 if there is none.
  struct Allowance {
    double limit = 0;
    double remaining = 0;
    Duration whole_in{};
  };

  struct Admission {
    std::optional<Refusal> refusal;
    Allowance requests;
    Allowance tokens;  // of the minute or the day, whichever has fewer left
  };

  // What replicas send each other about one rate-limited key name.
  struct Spending {
    std::string name;
    double requests_per_minute = 0;
    double tokens_per_minute = 0;
    double requests = 0;
    double tokens = 0;  // negative for a refund
  };

  // Spends one request and the estimate, unless a limit is reached. A request that is larger than
  // what is left still passes, and those after it wait longer.
  Admission admit(const ClientKey& key, double estimated_tokens, TimePoint now);
  // Ends an admitted request, and replaces the estimate by what it took.
  void settle(const ClientKey& key, double estimated_tokens, double tokens, TimePoint now);

  DailyBudgets& budgets() { return budgets_; }
  std::atomic<bool> has_budgets = false;  // whether any key has one

  // From now on, keeps what is spent here for the other replicas too.
  void share();
  // take_unsent() gives what was spent here since its last call; add() applies a peer's.
  std::vector<Spending> take_unsent(size_t most);
  void add(const Spending& spending, TimePoint now);
  // Spending that has not drained yet. Replicas that connect both take the higher level.
  std::vector<Spending> levels(size_t most, TimePoint now);
  void raise_to(const Spending& level, TimePoint now);

  void keep_only(const std::set<std::string_view>& names);
  void write_metrics(MetricsWriter& out) const;

 private:
  struct Spent {
    double requests = 0;
    double tokens = 0;
    TimePoint as_of;
    double open_requests = 0;
    double open_tokens = 0;  // their estimates, which count against the day's budget here alone
    double requests_per_minute = 0;
    double tokens_per_minute = 0;
    double admitted_total = 0;
    double refused_total = 0;
    double tokens_total = 0;

    void drain(TimePoint now);
  };

  // For a ClientKey or a Spending.
  template <class Limited>
  Spent& spent_by(const Limited& key, TimePoint now);
  void keep_unsent(const ClientKey& key, double requests, double tokens);

  DailyBudgets budgets_;
  mutable std::mutex mutex_;
  StringMap<Spent> spent_;
  std::set<std::string, std::less<>> names_;
  bool is_shared_ = false;
  StringMap<Spending> unsent_;
};

}  // namespace warmroute
