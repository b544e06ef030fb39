#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "extensions/console/window.h"
#include "lib/base/string_map.h"

namespace warmroute::console {

// Errors and latency for each engine, route and tenant. An engine's figures count its attempts, so
// a fault shows even if a retry hid it from the client. Any thread.
class TrafficStats {
 public:
  static constexpr size_t kMaxEngines = 4096;
  static constexpr size_t kMaxRoutes = 1024;  // each target of a route counts
  static constexpr size_t kMaxTenants = 1024;
  static constexpr std::string_view kOthers = "(others)";
  static constexpr std::string_view kUnknownRoutes = "(unknown)";

  struct Row {
    std::string name;
    std::string target;  // of a route
    Endings minute;
    Endings lately;  // the end of that minute, so that a change shows soon
  };
  // Since the start.
  struct Totals {
    uint64_t failed = 0;
    uint64_t refused = 0;
    uint64_t failed_attempts = 0;
  };

  // Returns whether the request was slow for its route.
  bool add(const RequestRecord& record, TimePoint now);
  // Makes room in the tables. Call it every few seconds.
  void forget_idle(TimePoint now);

  Totals totals() const;
  Row engine(std::string_view url, TimePoint now) const;
  std::vector<Row> routes(TimePoint now) const { return rows(routes_, now); }
  std::vector<Row> tenants(TimePoint now) const { return rows(tenants_, now); }

 private:
  using Table = StringMap<Window>;

  Row row(const Table& table, std::string_view key, TimePoint now) const;
  std::vector<Row> rows(const Table& table, TimePoint now) const;

  mutable std::mutex mutex_;
  Table engines_;
  Table routes_;
  Table tenants_;
  Totals totals_;
  std::string route_key_;  // reused, to save an allocation
};

}  // namespace warmroute::console
