#include "app/check_routes.h"

#include <algorithm>

#include "lib/flags/words.h"
#include "proxy/routing.h"

namespace warmroute {
namespace {

Finding check_target(const Settings& settings, const RoutingTable& table,
                     const RouteTarget& wanted) {
  const Target& target = *table.find(wanted);
  if (target.provider)
    return {Finding::Grade::ok, "route", "is served by provider " + target.provider->name};
  if (const size_t count = target.model->candidates->size()) {
    return {Finding::Grade::ok, "route",
            fmt::format("has {} engine{}", count, count == 1 ? "" : "s")};
  }
  const bool may_be_idle = wanted.weight == 0 ||
                           std::ranges::count(settings.discovery.expected_models, wanted.model) > 0;
  Finding finding{may_be_idle ? Finding::Grade::warning : Finding::Grade::failure, "route"};
  std::vector<std::string> known;
  if (!wanted.provider.empty()) {
    finding.text = "is no model of a provider named " + wanted.provider;
  } else if (const FleetModel* model = table.fleet->find_model(wanted.model);
             model != nullptr && !wanted.labels.empty()) {
    for (const Candidate& candidate : *model->candidates) {
      if (std::ranges::count(known, candidate.label) == 0) known.push_back(candidate.label);
    }
    finding.text = "has no engine: the labels of this model are " + flags::join(known, ", ");
  } else if (model == nullptr &&
             std::ranges::count(settings.proxy.routes.plans, wanted.model, &RoutePlan::name) > 0) {
    finding.text = "is a route, but a target must be a model";
  } else {
    for (const auto& [name, served] : table.fleet->models) known.push_back(name);
    finding.text = "is served by no engine or provider" + flags::suggestion(wanted.model, known);
  }
  return finding;
}

}  // namespace

std::vector<Finding> check_routes(const Settings& settings, const SharedSnapshot& fleet,
                                  const std::vector<Provider>& providers) {
  // The router's own table resolves the names, so that the two cannot disagree.
  Traffic traffic(settings.proxy.request_stats_window);
  Routing routing(traffic, *find_policy("roundrobin"), {}, {});
  routing.follow(fleet);
  for (const Provider& provider : providers) routing.add_provider(provider);
  routing.set_routes(settings.proxy.routes);
  const auto table = routing.tables().get();

  std::vector<Finding> findings;
  for (const std::string& text : routing.warnings())
    findings.push_back({Finding::Grade::warning, "provider", text});
  auto add = [&](const std::string& subject, const RouteTarget& target) {
    Finding& finding = findings.emplace_back(check_target(settings, *table, target));
    finding.text = fmt::format("{} {}, which {}", subject, target.name, finding.text);
  };
  for (const RoutePlan* plan : table->plans) {
    double total = 0;
    for (const RouteTarget& target : plan->targets) total += target.weight;
    for (const RouteTarget& target : plan->targets) {
      add(fmt::format("{} sends {:.3g}% to", plan->name, 100 * target.weight / total), target);
    }
    for (const RouteTarget& target : plan->fallbacks) add(plan->name + " falls back to", target);
  }
  if (const auto& plan = table->for_unlisted_names.plan)
    add("unlisted names go to", plan->targets[0]);
  return findings;
}

}  // namespace warmroute
