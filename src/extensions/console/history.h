#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "extensions/console/journal.h"
#include "extensions/console/traffic_stats.h"
#include "proxy/routing_table.h"

namespace warmroute::console {

// Tokens a second that an engine looked for in its prefix cache, and found, between two scrapes.
struct CacheRates {
  double queries = 0;
  double hits = 0;
};

// The fleet's figures, second by second, so that the plots have a past when the page opens.
class History {
 public:
  static constexpr Duration kPeriod = std::chrono::seconds(1);
  static constexpr size_t kCapacity = 300;

  // One thread.
  void sample(const RoutingTable& table, const TrafficStats::Totals& errors, TimePoint now);

  // Any thread.
  const Journal& journal() const { return journal_; }
  // Nothing if the engine has looked for nothing of late.
  std::optional<double> hit_rate(const Engine& engine) const;
  // Whether a scrape of it has ever succeeded.
  bool has_reported(const Engine& engine) const;

 private:
  struct Counts {
    uint64_t requests = 0;
    uint64_t first_tokens = 0;
    double first_token_s = 0;
  };
  struct CacheReading {
    EngineReport report;
    CacheRates rates;
  };
  struct EngineTotals {
    size_t ready = 0;
    uint64_t in_flight = 0;
    double waiting = 0;
    CacheRates cache;
  };

  Counts count_since_last(const RoutingTable& table);
  EngineTotals read_engines(const Snapshot& fleet);

  Journal journal_{kCapacity};
  std::optional<TimePoint> sampled_at_;
  TrafficStats::Totals errors_;
  std::map<std::shared_ptr<const ModelTraffic>, Counts> counts_;
  Published<std::unordered_map<uint64_t, CacheReading>> caches_;  // by Engine::serial
};

}  // namespace warmroute::console
