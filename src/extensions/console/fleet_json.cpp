#include "extensions/console/fleet_json.h"

#include <algorithm>
#include <set>

#include "engines/kv_feeds.h"
#include "extensions/console/json.h"
#include "extensions/console/traffic_json.h"
#include "extensions/console/trouble.h"
#include "fleet/engine_state.h"
#include "tokenizer/tokenizers.h"

namespace warmroute::console {
namespace {

std::optional<JsonObjectBuilder> report_json(const std::optional<EngineReport>& report) {
  if (!report) return std::nullopt;
  JsonObjectBuilder json;
  json.set("running", Figure{report->running}).set("waiting", Figure{report->waiting});
  json.set("kv_usage", Figure{report->kv_usage});
  return json.set("age_s", JsonDecimal{to_seconds(Clock::now() - report->scraped_at), 1});
}

// A canary is compared with the rest of its model, but a prefill engine only with its like.
std::string peers_of(const EngineSpec& spec, const PolicySettings& settings) {
  if (spec.models.empty()) return "";
  const ServedModel& model = spec.models.front();
  const bool prefills = settings.role_of(spec.traits, model.label, spec.role) == Role::prefill;
  return (prefills ? "prefill " : "whole ") + (model.parent.empty() ? model.name : model.parent);
}

// An engine that never had metrics may be of a kind that serves none.
void add_health_troubles(const Member& member, const History& history, Troubles& troubles) {
  // An admin who drains an engine means to stop it.
  if (member.drained || member.has_left) return;
  const Engine& engine = *member.engine;
  if (const auto ejection = engine.health.ejection()) {
    troubles.push_back(ejection->cause);
  } else if (!member.failing_models.empty()) {
    troubles.emplace_back("fails health checks");
  } else if (!engine.report() && !member.asleep && history.has_reported(engine)) {
    troubles.emplace_back("has stopped answering scrapes");
  }
}

}  // namespace

JsonArrayBuilder engines_json(const RoutingTable& table, const ExtensionHost& host,
                              const History& history, const TrafficStats& traffic) {
  StringMap<JsonArrayBuilder> feeds_by_url;
  for (const FeedStatus& feed : host.kv_feeds.status()) {
    JsonObjectBuilder json;
    json.set("kind", feed.feed).set("state", name_of(feed.state)).set("gaps", feed.gaps);
    feeds_by_url[feed.engine_url].push(json);
  }
  const TimePoint now = Clock::now();
  const std::vector<Member> members = engines_to_show(*table.fleet);
  std::vector<EngineSigns> signs;
  std::vector<JsonObjectBuilder> minutes;
  for (const Member& member : members) {
    const TrafficStats::Row row = traffic.engine(member.engine->url, now);
    const double waiting = member.engine->report().value_or(EngineReport()).waiting.value_or(0);
    signs.push_back({peers_of(*member.spec, table.settings), row.lately, waiting});
    minutes.push_back(endings_json(row.minute));
  }
  std::vector<Troubles> troubles = troubles_of(signs);
  JsonArrayBuilder engines;
  for (size_t index = 0; index < members.size(); ++index) {
    const Member& member = members[index];
    const Engine& engine = *member.engine;
    add_health_troubles(member, history, troubles[index]);
    JsonArrayBuilder models;
    for (const ServedModel& model : member.spec->models) models.push(model.name);
    JsonObjectBuilder json;
    json.set("url", engine.url).set("name", null_if_empty(member.spec->name));
    json.set("id", engine.id).set("minute", minutes[index]).set("troubles", troubles[index]);
    json.set("health", state_of(member)).set("models", models).set("load", engine.in_flight());
    json.set("report", report_json(engine.report()))
        .set("hit_rate", Figure{history.hit_rate(engine)});
    engines.push(json.set("feeds", feeds_by_url[engine.url]));
  }
  return engines;
}

JsonArrayBuilder models_json(const RoutingTable& table, const ExtensionHost& host) {
  StringMap<std::optional<JsonObjectBuilder>> tokenizers;
  for (const TokenizerStatus& status : host.tokenizers.status()) {
    tokenizers[status.model]
        .emplace()
        .set("source", status.source)
        .set("detail", null_if_empty(status.detail));
  }
  std::multiset<std::string> models;  // each begins with its name
  for (const auto& [name, target] : table.targets) {
    if (!target.queue) continue;
    const bool uses_tokens = target.pool && target.pool->scheduler->needs().wants_tokens();
    JsonObjectBuilder json;
    json.set("name", name).set("engines", target.model->candidates->size());
    json.set("held", target.queue->requests.load());
    models.insert(json.set("tokenizer", uses_tokens ? tokenizers[name] : std::nullopt).take());
  }
  for (const ProviderName& model : table.provider_names()) {
    models.insert(
        JsonObjectBuilder().set("name", model.name).set("provider", model.provider.name).take());
  }
  JsonArrayBuilder sorted;
  for (const std::string& model : models) sorted.push(JsonValue(model));
  return sorted;
}

}  // namespace warmroute::console
