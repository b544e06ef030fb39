#include "extensions/console/fleet_json.h"

#include <set>

#include "engines/kv_feeds.h"
#include "extensions/console/json.h"
#include "tokenizer/tokenizers.h"

namespace warmroute::console {
namespace {

std::string_view health_of(const Member& member) {
  if (member.ejected) {
    const auto ejection = member.engine->health.ejection();
    return ejection && !ejection->is_unreachable ? "failing" : "unreachable";
  }
  if (member.asleep) return "asleep";
  if (member.spec->models.empty()) return "connecting";
  if (!member.failing_models.empty()) return member.is_listed() ? "degraded" : "failing";
  // A model's last engine is never ejected, so this may be the only sign of its death.
  return member.engine->report() ? "ready" : "no metrics";
}

std::optional<JsonObjectBuilder> report_json(const std::optional<EngineReport>& report) {
  if (!report) return std::nullopt;
  JsonObjectBuilder json;
  json.set("running", Figure{report->running}).set("waiting", Figure{report->waiting});
  json.set("kv_usage", Figure{report->kv_usage});
  return json.set("age_s", JsonDecimal{to_seconds(Clock::now() - report->scraped_at), 1});
}

}  // namespace

JsonArrayBuilder engines_json(const Snapshot& fleet, const ExtensionHost& host,
                              const History& history) {
  StringMap<JsonArrayBuilder> feeds_by_url;
  for (const FeedStatus& feed : host.kv_feeds.status()) {
    JsonObjectBuilder json;
    json.set("kind", feed.feed).set("state", name_of(feed.state)).set("gaps", feed.gaps);
    feeds_by_url[feed.engine_url].push(json);
  }
  JsonArrayBuilder engines;
  for (const Member& member : fleet.members) {
    const Engine& engine = *member.engine;
    JsonArrayBuilder models;
    for (const ServedModel& model : member.spec->models) models.push(model.name);
    JsonObjectBuilder json;
    json.set("url", engine.url).set("name", null_if_empty(member.spec->name));
    json.set("health", health_of(member)).set("models", models).set("load", engine.in_flight());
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
