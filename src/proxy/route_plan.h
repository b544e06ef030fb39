#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lib/base/clock.h"
#include "placement/latency_goal.h"

namespace warmroute {

// One place that a configured route leads to.
struct RouteTarget {
  std::string model;
  std::vector<std::string> labels;  // if any, only the engines that have one of them
  std::string provider;             // if set, that provider's model and never the fleet's
  double weight = 1;
  std::string name;  // for headers, records and metrics: the model, then @ and any of those two
};

// A route of the config file.
struct RoutePlan {
  std::string name;
  std::vector<RouteTarget> targets;  // at least one has a weight above 0
  std::vector<RouteTarget> fallbacks;
  std::optional<Duration> fall_back_after;  // without it, the queue's own limit
  LatencyGoal goal;
  bool keeps_client_model = false;  // engines are sent the name that the client wrote

  // Weighted rendezvous hashing: when one weight is raised, conversations move only to that target.
  const RouteTarget& choose(uint32_t conversation) const;
  // What is tried after `first`, in order: the fallbacks, then the other targets that have weight.
  std::vector<const RouteTarget*> alternatives_to(const RouteTarget& first) const;
  bool leads_to(std::string_view model) const;
};

struct RouteSettings {
  std::vector<RoutePlan> plans;
  std::string base_of_unlisted_adapters;
};

}  // namespace warmroute
