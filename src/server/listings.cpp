#include "server/listings.h"

#include <algorithm>
#include <set>

#include "lib/json/json_builder.h"

namespace warmroute {
namespace {

JsonObjectBuilder new_card(std::string_view name, int64_t created) {
  return JsonObjectBuilder().set("id", name).set("object", "model").set("created", created);
}

// The engine's card with the keys that clients count on. `created` is our own, because vLLM's
// changes from call to call.
JsonObjectBuilder card_of(const FleetModel& served) {
  constexpr std::string_view kOwnKeys[] = {"id", "object", "created", "owned_by", "root", "parent"};
  const JsonValue given(served.model.card);
  JsonObjectBuilder card = new_card(served.model.name, served.first_seen_unix_s);
  card.set("owned_by", given["owned_by"] ? given["owned_by"] : JsonValue(R"("vllm")"));
  card.set("root", given["root"]).set("parent", given["parent"]);
  for (const auto& [key, value] : given.members()) {
    if (std::ranges::count(kOwnKeys, *key.string()) == 0) card.set(key, value);
  }
  return card;
}

// Clients size their prompts by max_model_len, so it is the least of the route's targets'.
JsonObjectBuilder card_of(const RoutePlan& route, const RoutingTable& table) {
  int64_t created = 0;
  std::optional<int64_t> length;
  for (const RouteTarget& wanted : route.targets) {
    const Target& target = *table.find(wanted);
    created = std::max(created, target.provider ? target.provider->added_at_unix_s
                                                : target.model->first_seen_unix_s);
    if (target.provider || wanted.weight == 0) continue;
    if (const int64_t own = target.model->model.context_tokens)
      length = std::min(own, length.value_or(own));
  }
  JsonObjectBuilder card = new_card(route.name, created);
  card.set("owned_by", "warmroute").set("root", nullptr).set("parent", nullptr);
  return length ? card.set("max_model_len", *length) : card;
}

}  // namespace

std::string list_models(const RoutingTable& table, const ClientKey* key) {
  const Snapshot& fleet = *table.fleet;
  const std::vector<ProviderName> outside = table.provider_names();
  JsonArrayBuilder cards;
  std::set<std::string_view> listed;
  for (const RoutePlan* route : table.plans) {
    listed.insert(route->name);
    if (key == nullptr || key->may_use(route->name, table)) cards.push(card_of(*route, table));
  }
  // They win over the fleet's models of the same name.
  for (const ProviderName& model : outside) listed.insert(model.name);
  for (const Member& member : fleet.members) {
    for (const ServedModel& model : member.spec->models) {
      if (key != nullptr && !key->may_use(model.name, table)) continue;
      if (member.is_healthy_for(model.name) && listed.insert(model.name).second) {
        cards.push(card_of(*fleet.find_model(model.name)));
      }
    }
  }
  for (const ProviderName& model : outside) {
    if (table.route_of(model.name)->plan || (key != nullptr && !key->may_use(model.name, table)))
      continue;
    JsonObjectBuilder card = new_card(model.name, model.provider.added_at_unix_s);
    cards.push(
        card.set("owned_by", model.provider.name).set("root", nullptr).set("parent", nullptr));
  }
  return JsonObjectBuilder().set("object", "list").set("data", cards).take();
}

}  // namespace warmroute
