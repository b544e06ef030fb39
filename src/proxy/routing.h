#pragma once

#include <set>

#include "placement/table.h"
#include "proxy/routing_table.h"

namespace warmroute {

// Publishes a routing table whenever the fleet, the policy or the providers change. It belongs to
// the control loop.
class Routing {
 public:
  Routing(Traffic& traffic, const PolicyEntry& policy, PolicyContext context,
          const QueueSettings& queue)
      : traffic_(traffic), policy_(&policy), context_(std::move(context)), queue_(queue) {}

  void follow(const SharedSnapshot& snapshot) { publish(snapshot, true); }
  // A new policy starts afresh, but for the indexes. The old one still places the requests that it
  // holds.
  void set_policy(const PolicyEntry& policy, PolicySettings settings, const QueueSettings& queue);
  void set_routes(RouteSettings routes);
  // Its models win over the fleet's models of the same name.
  void add_provider(Provider provider);

  // Of the fleet's models that a provider's hide. Each has been logged.
  const std::set<std::string>& warnings() const { return warnings_; }
  bool needs_tokens(const PolicyEntry& policy) const;

  // Any thread.
  const RoutingTables& tables() const { return tables_; }

 private:
  void publish(const SharedSnapshot& snapshot, bool keeps_schedulers);
  Target target_for(const FleetModel& model, const Target* earlier);
  Route resolve_route(RoutePlan plan, RoutingTable& table, const RoutingTable* earlier);
  void add_providers(RoutingTable& table);

  Traffic& traffic_;
  const PolicyEntry* policy_;
  PolicyContext context_;
  QueueSettings queue_;
  RouteSettings routes_;
  std::set<std::string> warnings_;
  std::vector<std::shared_ptr<const Provider>> providers_;
  RoutingTables tables_;
};

// Names a route's target that should have traffic and that no engine or provider is known to serve.
// That is usually a typing mistake, which the fallbacks would hide.
std::optional<std::string> warning_of_routes(const RoutingTable& table);

}  // namespace warmroute
