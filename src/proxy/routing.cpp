#include "proxy/routing.h"

namespace warmroute {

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
  auto table = std::make_shared<RoutingTable>(snapshot, policy_->name, context_.settings);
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
    table->routes[name] = {name};
    Target& target = table->targets[name] = {.model = &model};
    if (model.is_listed) target.pool = pool_of(snapshot->base_of(model).model.name);
    if (model.is_gone_adapter()) continue;
    const Target* stays = earlier ? earlier->find(name) : nullptr;
    target.traffic = traffic_.of_model(name);
    target.queue = stays != nullptr && stays->queue ? stays->queue : std::make_shared<ModelQueue>();
  }
  table->providers = providers_;
  for (const auto& provider : providers_) {
    for (const Provider::Model& model : provider->models) {
      table->targets[model.id] = {.provider = provider, .traffic = traffic_.of_model(model.id)};
    }
  }
  for (const ProviderName& entry : table->provider_names())
    table->routes[entry.name] = {entry.target};
  // An alias of the fleet's may name one of a provider's, but not another of the fleet's.
  StringMap<Route> aliases;
  for (const auto& [alias, model] : snapshot->aliases) {
    aliases[alias] = {std::string(table->resolve(model))};
  }
  for (auto& [alias, route] : aliases) table->routes[alias] = std::move(route);
  traffic_.forget_what_is_gone([&](std::string_view model) {
    const Target* target = table->find(model);
    return target != nullptr && target->traffic;
  });
  tables_.set(std::move(table));
}

}  // namespace warmroute
