#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "discovery/discovery.h"
#include "discovery/health/ejector.h"
#include "discovery/health/freeze_detector.h"
#include "discovery/health/health_checks.h"
#include "discovery/health/scraper.h"
#include "discovery/settings.h"
#include "engines/engine_queries.h"
#include "fleet/fleet.h"

namespace warmroute {

// The access outlives the discovery; the settings do not.
using DiscoveryFactory =
    std::function<std::unique_ptr<Discovery>(const EngineAccess&, const DiscoverySettings&)>;

// Keeps the fleet up to date: runs discovery, scrapes, health checks and ejection. It belongs to
// the control loop, and the fleet must not change after it is destroyed.
class FleetKeeper {
 public:
  FleetKeeper(Fleet& fleet, EngineAccess access, DiscoverySettings settings,
              DiscoveryFactory kubernetes);

  // A static list of engines is in the fleet before this first waits.
  Task<> run(Cancellation& stop);

  // Restarts the parts whose settings changed. Engines that stay notice nothing.
  void apply(DiscoverySettings settings);
  // For when the Kubernetes settings change: a running Kubernetes discovery is made anew.
  void replace_kubernetes(DiscoveryFactory kubernetes);

  // These pass the news to the running discovery.
  void on_sleep_changed(const std::string& name, bool asleep);
  void on_models_listed(const std::string& engine_id, const std::vector<ServedModel>& models,
                        TimePoint asked_at);

  const EngineAccess& access() const { return access_; }

  // Any thread.
  std::optional<std::string> warning() const;
  void write_metrics(MetricsWriter& out) const;

 private:
  Task<> watch_health(Cancellation& stop);
  Task<> restart_discovery();
  Task<> stop_discovery();
  void note_change();

  Fleet& fleet_;
  const EngineAccess access_;
  DiscoverySettings settings_;
  DiscoveryFactory kubernetes_;
  bool discovery_is_stale_ = true;
  bool changed_ = true;
  Wakeup change_;

  mutable std::mutex discovery_mutex_;  // held to replace it, and to call it from another thread
  std::unique_ptr<Discovery> discovery_;
  std::optional<TaskGroup> discovery_task_;
  Scraper scraper_;
  HealthChecks health_checks_;
  Ejector ejector_;
  FreezeDetector freeze_detector_;
};

}  // namespace warmroute
