#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lib/async/worker_pool.h"
#include "lib/telemetry/metrics.h"
#include "server/routes.h"

namespace warmroute {

struct Health {
  bool draining = false;
  bool has_fleet = false;                     // discovery has delivered
  std::vector<std::string> warnings;          // what is degraded, though requests are served
  std::optional<std::string> dynamic_config;  // as JSON
};

// These are called on any thread.
struct StatusSources {
  std::function<Health()> health;
  std::function<void(MetricsWriter&)> write_metrics;
};

// /health, /ready, /version, /metrics, /v1/models, /v1/models/NAME and /engines.
void add_status_routes(Routes& routes, StatusSources sources, WorkerPool& workers);

}  // namespace warmroute
