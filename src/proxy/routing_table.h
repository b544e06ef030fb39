#pragma once

#include <memory>

#include "fleet/snapshot.h"
#include "lib/async/published.h"
#include "lib/base/string_map.h"
#include "placement/queue/scheduler.h"
#include "placement/settings.h"
#include "proxy/metrics/traffic.h"
#include "proxy/model_queue.h"

namespace warmroute {

struct ModelRoute {
  const ModelPool* pool;  // in the table's snapshot
  std::shared_ptr<Scheduler> scheduler;
  std::shared_ptr<ModelTraffic> traffic;
  std::shared_ptr<ModelQueue> queue;
};

// A snapshot of the fleet, with what places and counts each model's requests. Immutable.
struct RoutingTable {
  SharedSnapshot fleet;
  std::string_view policy;  // its name
  PolicySettings settings;
  StringMap<ModelRoute> models;

  const ModelRoute* find(std::string_view model) const {
    auto found = models.find(model);
    return found == models.end() ? nullptr : &found->second;
  }
};

using RoutingTables = Published<RoutingTable>;

}  // namespace warmroute
