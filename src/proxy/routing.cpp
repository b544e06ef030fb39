#include "proxy/routing.h"

#include <algorithm>

#include "fleet/aliases.h"
#include "fleet/availability.h"
#include "lib/telemetry/log.h"

namespace warmroute {

namespace {

RoutePlan plan_of(const ModelRewrite& rewrite, const std::string& name) {
  RoutePlan plan{.name = name};
  for (const auto& [model, weight] : rewrite.targets) {
    const auto same = std::ranges::find(plan.targets, model, &RouteTarget::model);
    if (same != plan.targets.end()) {
      same->weight += weight;
    } else {
      plan.targets.push_back({.model = model, .weight = weight, .name = model});
    }
  }
  return plan;
}

// The provider's model that the target names, if it names one.
std::optional<std::pair<std::shared_ptr<const Provider>, std::string>> find_at_provider(
    const RouteTarget& target, const RoutingTable& table) {
  const bool is_of_fleet =
      !target.labels.empty() || table.fleet->find_model(target.model) != nullptr;
  if (is_of_fleet && target.provider.empty()) return std::nullopt;
  for (const auto& provider : table.providers) {
    if (!target.provider.empty() && provider->name != target.provider) continue;
    for (const Provider::Model& model : provider->models) {
      if (model.id == target.model || std::ranges::count(model.aliases, target.model) > 0) {
        return std::pair(provider, model.id);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

void Routing::set_routes(RouteSettings routes) {
  routes_ = std::move(routes);
  if (const auto table = tables_.get()) publish(table->fleet, true);
}

void Routing::set_policy(const PolicyEntry& policy, PolicySettings settings,
                         const QueueSettings& queue) {
  if (&policy == policy_ && settings == context_.settings && queue == queue_) return;
  policy_ = &policy;
  context_.settings = std::move(settings);
  queue_ = queue;
  publish(tables_.get()->fleet, false);
}

void Routing::add_provider(Provider provider) {
  provider.traffic = traffic_.of_provider(provider.name);
  provider.added_at_unix_s = static_cast<int64_t>(unix_seconds());
  providers_.push_back(std::make_shared<const Provider>(std::move(provider)));
  publish(tables_.get()->fleet, true);
}

bool Routing::needs_tokens(const PolicyEntry& policy) const {
  return policy.make(context_, "")->needs().wants_tokens();
}

void Routing::publish(const SharedSnapshot& snapshot, bool keeps_schedulers) {
  const std::shared_ptr<const RoutingTable> earlier = tables_.get();
  auto table = std::make_shared<RoutingTable>(snapshot, policy_->name, context_.settings, queue_);
  table->may_hold_requests = (policy_->may_hold_requests && queue_.max_requests > 0) ||
                             queue_.wait_for_engine > Duration::zero();
  auto pool_of = [&](const std::string& base) {
    std::shared_ptr<Pool>& pool = table->pools[base];
    if (pool) return pool;
    const auto stays = earlier && earlier->pools.contains(base) ? earlier->pools.at(base) : nullptr;
    if (stays && keeps_schedulers) return pool = stays;
    const auto level = stays ? stays->level : std::make_shared<QueueLevel>();
    return pool = std::make_shared<Pool>(
               std::make_shared<Scheduler>(policy_->make(context_, base), queue_, level), level);
  };
  for (const auto& [name, model] : snapshot->models) {
    Target& target = table->targets[name] =
        target_for(model, earlier ? earlier->find(name) : nullptr);
    if (model.is_listed) target.pool = pool_of(snapshot->base_of(model).model.name);
    // An engine may load a gone adapter again when it is asked for.
    if (!model.is_gone_adapter() || routes_.base_of_unlisted_adapters.empty())
      table->routes[name] = {name};
  }

  // Routes are resolved before a provider's models hide the fleet's.
  table->providers = providers_;
  StringMap<Route> configured;
  auto add_plan = [&](const RoutePlan& plan) {
    if (configured.contains(plan.name)) return;
    const Route& route = configured[plan.name] = resolve_route(plan, *table, earlier.get());
    table->plans.push_back(route.plan.get());
  };
  std::ranges::for_each(routes_.plans, add_plan);
  const ModelRewrite* catch_all = nullptr;
  for (const ModelRewrite& rewrite : snapshot->pool_rules->rewrites) {
    if (rewrite.models.empty() && catch_all == nullptr) catch_all = &rewrite;
    for (const std::string& name : rewrite.models) add_plan(plan_of(rewrite, name));
  }
  if (catch_all != nullptr) {
    table->routes.clear();
    table->for_unlisted_names =
        resolve_route(plan_of(*catch_all, catch_all->resource), *table, earlier.get());
  } else if (const std::string& base = routes_.base_of_unlisted_adapters; !base.empty()) {
    table->for_unlisted_names = resolve_route(
        {.name = base, .targets = {{.model = base, .name = base}}, .keeps_client_model = true},
        *table, earlier.get());
  }
  add_providers(*table);
  for (const auto& [name, route] : configured) table->routes[name] = route;

  // An alias of the fleet's may name one of a provider's, but not another of the fleet's.
  StringMap<Route> aliases;
  for (const auto& [alias, model] : snapshot->aliases) {
    const auto known = table->routes.find(model);
    if (!configured.contains(alias))
      aliases[alias] = known != table->routes.end() ? known->second : Route{model};
  }
  for (auto& [alias, route] : aliases) table->routes[alias] = std::move(route);

  traffic_.forget_what_is_gone([&](std::string_view model) {
    const Target* target = table->find(model);
    return target != nullptr && target->traffic;
  });
  tables_.set(std::move(table));
}

Target Routing::target_for(const FleetModel& model, const Target* earlier) {
  if (model.is_gone_adapter()) return {.model = &model};
  return {.model = &model,
          .traffic = traffic_.of_model(model.model.name),
          .queue = earlier != nullptr && earlier->queue ? earlier->queue
                                                        : std::make_shared<ModelQueue>()};
}

// Adds the route's targets to the table.
Route Routing::resolve_route(RoutePlan plan, RoutingTable& table, const RoutingTable* earlier) {
  // It is unavailable rather than unknown, and a request can wait for it to be started.
  auto without_engines = [&](const std::string& name) {
    const FleetModel& model = table.own_models.emplace_back(
        FleetModel{.model = {.name = name},
                   .candidates = std::make_shared<const Candidates>(std::vector<Candidate>())});
    return target_for(model, earlier != nullptr ? earlier->find(name) : nullptr);
  };
  auto add = [&](RouteTarget& wanted) {
    if (wanted.provider.empty())
      wanted.model = std::string(resolve_alias(*table.fleet, wanted.model));
    Target& target = table.route_targets[wanted.name];
    if (auto outside = find_at_provider(wanted, table)) {
      wanted.model = std::move(outside->second);
      target = {.provider = std::move(outside->first), .traffic = traffic_.of_model(wanted.model)};
    } else if (!wanted.provider.empty()) {
      target = without_engines(wanted.model);
    } else {
      if (table.find(wanted.model) == nullptr)
        table.targets[wanted.model] = without_engines(wanted.model);
      target = *table.find(wanted.model);
      if (wanted.labels.empty()) return;
      target.model =
          &table.own_models.emplace_back(part_of(*target.model, [&](const Candidate& one) {
            return std::ranges::count(wanted.labels, one.label) > 0;
          }));
    }
  };
  std::ranges::for_each(plan.targets, add);
  std::ranges::for_each(plan.fallbacks, add);
  std::string first = plan.targets.front().model;
  return {std::move(first), std::make_shared<const RoutePlan>(std::move(plan))};
}

void Routing::add_providers(RoutingTable& table) {
  for (const auto& provider : providers_) {
    for (const Provider::Model& model : provider->models) {
      table.targets[model.id] = {.provider = provider, .traffic = traffic_.of_model(model.id)};
    }
  }
  for (const ProviderName& entry : table.provider_names()) {
    table.routes[entry.name] = {entry.target};
    const bool hides = table.fleet->find_model(entry.name) != nullptr &&
                       std::ranges::count(routes_.plans, entry.name, &RoutePlan::name) == 0;
    if (!hides) continue;
    const auto [warning, is_new] = warnings_.insert(fmt::format(
        "Provider {} and the fleet both have a model named {}, and the provider gets all of its "
        "requests. To use both, name them under routes in the config file",
        entry.provider.name, entry.name));
    if (is_new) log::warning("{}", *warning);
  }
}

std::optional<std::string> warning_of_routes(const RoutingTable& table) {
  if (!table.fleet->has_been_discovered || table.fleet->awaiting_models) return std::nullopt;
  for (const RoutePlan* plan : table.plans) {
    for (const RouteTarget& wanted : plan->targets) {
      const Target& target = *table.find(wanted);
      if (wanted.weight == 0 || target.provider) continue;
      const FleetModel* whole = table.fleet->find_model(wanted.model);
      const bool lacks_label = whole != nullptr && !whole->candidates->empty() &&
                               target.model->candidates->empty() && target.model->drained.empty();
      if (whole == nullptr || lacks_label) {
        return fmt::format("route {} sends requests to {}, which no engine or provider serves",
                           plan->name, wanted.name);
      }
    }
  }
  return std::nullopt;
}

}  // namespace warmroute
