#pragma once

#include <string>

#include "discovery/keyed_tasks.h"
#include "discovery/settings.h"
#include "engines/engine_queries.h"
#include "fleet/fleet.h"
#include "lib/telemetry/metrics.h"

namespace warmroute {

// Sends a small real request to each model of each engine, side by side. One failure hides that
// model on that engine, with its adapters, until a check passes.
class HealthChecks {
 public:
  HealthChecks(Fleet& fleet, const EngineAccess& access) : fleet_(fleet), access_(access) {}

  // On the control loop, after each change of the fleet or the settings. It may change the fleet.
  void follow(const Snapshot& fleet, const HealthCheckSettings& settings);
  Task<> stop() { return tasks_.stop(); }

  void write_metrics(MetricsWriter& out) const;

 private:
  struct Target {
    std::shared_ptr<Engine> engine;
    std::string model;
    std::string type;
  };

  void record(const Target& target, bool has_failed, bool timed_out);
  Task<> keep_checking(Target target, HealthCheckSettings settings, Duration first_delay,
                       Cancellation& stop);
  void settle_unchecked_models(const Member& member, bool checks_enabled);

  Fleet& fleet_;
  const EngineAccess& access_;
  std::vector<Target> hidden_by_timeout_;
  KeyedTasks tasks_;
  Counter passed_;
  Counter failed_;
};

}  // namespace warmroute
