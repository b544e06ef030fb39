#pragma once

#include <array>
#include <mutex>
#include <string>

#include "lib/base/string_map.h"
#include "lib/telemetry/metrics.h"
#include "proxy/request_record.h"

namespace warmroute {

// Tokens by key and model, and requests by route and target. Any thread.
class UsageMetrics {
 public:
  void count_tokens(std::string_view tenant, std::string_view model, const TokenCounts& tokens);
  void count_routed(const RequestRecord& record);
  void write_metrics(MetricsWriter& out) const;

 private:
  // Four counts for each pair of names, up to a bound on the pairs.
  struct Table {
    struct Row {
      std::string first;
      std::string second;
      std::array<uint64_t, 4> counts{};
    };
    Row& row_for(std::string_view first, std::string_view second);

    StringMap<Row> rows;
    std::string key;  // kept for its memory
  };

  mutable std::mutex mutex_;
  Table tokens_;
  Table routed_;
};

}  // namespace warmroute
