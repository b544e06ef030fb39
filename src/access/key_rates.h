#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <string_view>

#include "base/clock.h"
#include "base/string_map.h"
#include "proxy/client_key.h"
#include "telemetry/metrics.h"

namespace warmroute {

// What each key name has spent of its rates. Spending drains away at the key's rate, and a minute's
// worth may be spent at once. Any thread.
class KeyRates {
 public:
  struct Refusal {
    std::string_view limit;  // its name in the key file
    Duration retry_after;
  };

  // Spends one request and the estimate, unless a rate is used up. A request that is larger than
  // what is left still passes, and those after it wait longer.
  std::optional<Refusal> admit(const ClientKey& key, double estimated_tokens, TimePoint now);
  // Replaces the estimate by what the request took.
  void settle(const ClientKey& key, double estimated_tokens, double tokens, TimePoint now);

  void keep_only(const std::set<std::string_view>& names);
  void write_metrics(MetricsWriter& out) const;

 private:
  struct Spent {
    double requests = 0;
    double tokens = 0;
    TimePoint as_of;
    double admitted_total = 0;
    double refused_total = 0;
    double tokens_total = 0;
  };

  Spent& spent_by(const ClientKey& key, TimePoint now);

  mutable std::mutex mutex_;
  StringMap<Spent> spent_;
};

}  // namespace warmroute
