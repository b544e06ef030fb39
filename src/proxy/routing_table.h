#pragma once

#include <memory>
#include <string>
#include <vector>

#include "fleet/snapshot.h"
#include "lib/async/published.h"
#include "lib/base/string_map.h"
#include "placement/queue/scheduler.h"
#include "placement/settings.h"
#include "proxy/metrics/traffic.h"
#include "proxy/model_queue.h"
#include "proxy/provider.h"
#include "proxy/retry_policy.h"

namespace warmroute {

// The engines that share weights, and so one queue, one policy and one estimate of their load. A
// base model and its adapters have the same pool.
struct Pool {
  std::shared_ptr<Scheduler> scheduler;
  std::shared_ptr<QueueLevel> level;  // outlives a change of policy
  RetryBudget retry_budget;
};

// Where the requests for one model go: to a provider, or to the engines of a pool that serve it.
struct Target {
  std::shared_ptr<const Provider> provider;
  const FleetModel* model = nullptr;      // in the table's snapshot
  std::shared_ptr<Pool> pool;             // null while no engine lists the model
  std::shared_ptr<ModelTraffic> traffic;  // these two are null for an adapter that is gone
  std::shared_ptr<ModelQueue> queue;
};

// What a name that clients use leads to. The name is that of a model or an alias.
struct Route {
  std::string target;
};

// A model of a provider's, or an alias of one.
struct ProviderName {
  const std::string& name;
  const std::string& target;
  const Provider& provider;
};

// A snapshot of the fleet, with what places and counts each model's requests. Immutable.
struct RoutingTable {
  SharedSnapshot fleet;
  std::string_view policy;  // its name
  PolicySettings settings;
  StringMap<Route> routes;
  StringMap<Target> targets;               // by the model name that the server is sent
  StringMap<std::shared_ptr<Pool>> pools;  // by base model
  std::vector<std::shared_ptr<const Provider>> providers;

  // The name of the route's target, or `name` itself if there is no such route.
  std::string_view resolve(std::string_view name) const {
    const auto route = routes.find(name);
    return route == routes.end() ? name : std::string_view(route->second.target);
  }
  const Target* find(std::string_view model) const {
    const auto found = targets.find(model);
    return found == targets.end() ? nullptr : &found->second;
  }
  // In the order of the providers file.
  std::vector<ProviderName> provider_names() const {
    std::vector<ProviderName> names;
    for (const auto& provider : providers) {
      for (const Provider::Model& model : provider->models) {
        names.push_back({model.id, model.id, *provider});
        for (const std::string& alias : model.aliases)
          names.push_back({alias, model.id, *provider});
      }
    }
    return names;
  }
};

using RoutingTables = Published<RoutingTable>;

}  // namespace warmroute
