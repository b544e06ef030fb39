#pragma once

#include <deque>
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
#include "proxy/route_plan.h"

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

// What a name that clients use leads to: one model, or the targets of a configured route.
struct Route {
  std::string target;
  std::shared_ptr<const RoutePlan> plan;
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
  QueueSettings queue;
  bool may_hold_requests = false;  // with this policy and these settings
  StringMap<Route> routes;
  StringMap<Target> targets;               // by the model name that the server is sent
  StringMap<std::shared_ptr<Pool>> pools;  // by base model
  std::vector<std::shared_ptr<const Provider>> providers;
  std::vector<const RoutePlan*> plans;  // of `routes`, in the config file's order
  StringMap<Target> route_targets;      // by RouteTarget::name
  std::deque<FleetModel> own_models;    // those of route targets that the snapshot does not have
  Route for_unlisted_names;             // without a plan, such names are refused

  // Null for a name that leads nowhere.
  const Route* route_of(std::string_view name) const {
    const auto route = routes.find(name);
    if (route != routes.end()) return &route->second;
    return for_unlisted_names.plan ? &for_unlisted_names : nullptr;
  }
  const Target* find(const RouteTarget& target) const {
    const auto found = route_targets.find(target.name);
    if (found != route_targets.end()) return &found->second;
    // A reload has dropped it while a request was under way.
    const Target* plain = find(target.model);
    return plain != nullptr && !plain->provider && target.provider.empty() ? plain : nullptr;
  }

  // The model that the name stands for, or a route's first. Any other name stands for itself.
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
