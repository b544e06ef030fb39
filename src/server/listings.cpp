#include "server/listings.h"

#include <fmt/core.h>

#include <set>

#include "lib/base/text.h"
#include "lib/json/json_view.h"

namespace warmroute {
namespace {

void append_item(std::string& list, std::string_view item) {
  if (!list.empty()) list += ',';
  list += item;
}

// The engine's card with the keys that clients count on. `created` is our own, because vLLM's
// changes from call to call.
std::string card_of(const FleetModel& pool) {
  const auto given = JsonView::parse(pool.model.card);
  auto given_or = [&](std::string_view key, std::string_view fallback) {
    return given && (*given)[key] ? (*given)[key].raw() : fallback;
  };
  std::string card = fmt::format(
      R"({{"id":{},"object":"model","created":{},"owned_by":{},"root":{},"parent":{})",
      json_string(pool.model.name), pool.first_seen_unix_s, given_or("owned_by", R"("vllm")"),
      given_or("root", "null"), given_or("parent", "null"));
  if (!given) return card + "}";
  for (const JsonMember& member : given->members()) {
    bool written = false;
    for (const char* key : {"id", "object", "created", "owned_by", "root", "parent"}) {
      written |= member.key.equals(key);
    }
    if (!written) card.append(",").append(member.key.raw()).append(":").append(member.value.raw());
  }
  return card + "}";
}

}  // namespace

std::string list_models(const RoutingTable& table, const ClientKey* key) {
  const Snapshot& fleet = *table.fleet;
  const std::vector<ProviderName> outside = table.provider_names();
  std::string cards;
  std::set<std::string_view> listed;
  // They win over the fleet's models of the same name.
  for (const ProviderName& model : outside) listed.insert(model.name);
  for (const Member& member : fleet.members) {
    for (const ServedModel& model : member.spec->models) {
      if (key != nullptr && !key->may_use(model.name)) continue;
      if (member.is_healthy_for(model.name) && listed.insert(model.name).second) {
        append_item(cards, card_of(*fleet.find_model(model.name)));
      }
    }
  }
  for (const ProviderName& model : outside) {
    if (key != nullptr && !key->may_use(model.name) && !key->may_use(model.target)) continue;
    append_item(cards, fmt::format(R"({{"id":{},"object":"model","created":{},"owned_by":{},)"
                                   R"("root":null,"parent":null}})",
                                   json_string(model.name), model.provider.added_at_unix_s,
                                   json_string(model.provider.name)));
  }
  return R"({"object":"list","data":[)" + cards + "]}";
}

std::string list_engines(const Snapshot& fleet) {
  std::string engines;
  for (const Member& member : fleet.members) {
    if (!member.is_listed()) continue;
    std::string models;
    for (const ServedModel& model : member.spec->models) {
      if (member.is_healthy_for(model.name)) append_item(models, json_string(model.name));
    }
    append_item(engines, fmt::format(R"({{"engine_id":"{}","serving_models":[{}],"created":{}}})",
                                     member.engine->id, models, member.joined_at_unix_s));
  }
  return "[" + engines + "]";
}

}  // namespace warmroute
