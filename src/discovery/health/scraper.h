#pragma once

#include <memory>

#include "discovery/keyed_tasks.h"
#include "engines/engine_queries.h"
#include "fleet/snapshot.h"
#include "lib/telemetry/metrics.h"

namespace warmroute {

// Reads each engine's metrics into its report, when it joins and then every interval.
class Scraper {
 public:
  explicit Scraper(const EngineAccess& access) : access_(access) {}

  // On the control loop, after each change of the fleet or the interval.
  void follow(const Snapshot& fleet, Duration interval);
  Task<> stop() { return tasks_.stop(); }

  void write_metrics(MetricsWriter& out) const;

 private:
  Task<> keep_scraping(std::shared_ptr<Engine> engine, Duration first_delay, Duration interval,
                       Cancellation& stop);

  const EngineAccess& access_;
  KeyedTasks tasks_;
  Counter succeeded_;
  Counter failed_;
};

}  // namespace warmroute
