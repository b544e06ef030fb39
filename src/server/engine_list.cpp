#include "server/engine_list.h"

#include "engines/dialect.h"
#include "fleet/engine_state.h"
#include "lib/base/text.h"
#include "lib/base/url.h"

namespace warmroute {

JsonObjectBuilder engine_row(const Member& member) {
  const Engine& engine = *member.engine;
  JsonArrayBuilder models;
  for (const ServedModel& model : member.spec->models) {
    if (!member.has_left && member.is_healthy_for(model.name)) models.push(model.name);
  }
  JsonObjectBuilder row;
  row.set("engine_id", engine.id).set("serving_models", models);
  row.set("created", member.joined_at_unix_s);
  row.set("url", engine.url).set("name", null_if_empty(member.spec->name));
  row.set("kind", dialect_of(engine).name());
  row.set("state", state_of(member));
  row.set("health", null_if_empty(member.has_left ? "" : health_of_engine(member)));
  row.set("in_flight", engine.own_in_flight());
  row.set("peers_in_flight", member.has_left ? 0 : engine.peers_in_flight());
  return row;
}

std::string list_engines(const Snapshot& fleet, std::string_view query) {
  const std::string all = query_parameter(query, "all").value_or("0");
  const bool wants_all = all != "0" && !equals_ignoring_case(all, "false");
  JsonArrayBuilder rows;
  for (const Member& member : engines_to_show(fleet)) {
    if (wants_all || (!member.has_left && member.is_listed())) rows.push(engine_row(member));
  }
  return rows.take();
}

}  // namespace warmroute
