#include "extensions/console/fleet_json.h"

#include <algorithm>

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

std::string feed_json(const FeedStatus& feed) {
  return fmt::format(R"({{"kind":"{}","state":"{}","gaps":{}}})", feed.feed, name_of(feed.state),
                     feed.gaps);
}

std::string report_json(const std::optional<EngineReport>& report) {
  if (!report) return "null";
  return fmt::format(R"({{"running":{},"waiting":{},"kv_usage":{},"age_s":{:.1f}}})",
                     number_or_null(report->running), number_or_null(report->waiting),
                     number_or_null(report->kv_usage),
                     to_seconds(Clock::now() - report->scraped_at));
}

std::string model_names_json(const EngineSpec& spec) {
  std::vector<std::string> names;
  names.reserve(spec.models.size());
  for (const ServedModel& model : spec.models) names.push_back(json_string(model.name));
  return json_list(names);
}

}  // namespace

std::string engines_json(const Snapshot& fleet, const ExtensionHost& host, const History& history) {
  StringMap<std::vector<std::string>> feeds_by_url;
  for (const FeedStatus& feed : host.kv_feeds.status()) {
    feeds_by_url[feed.engine_url].push_back(feed_json(feed));
  }
  std::vector<std::string> engines;
  engines.reserve(fleet.members.size());
  for (const Member& member : fleet.members) {
    const Engine& engine = *member.engine;
    engines.push_back(fmt::format(
        R"({{"url":{},"name":{},"health":"{}","models":{},"load":{},"report":{},"hit_rate":{},"feeds":{}}})",
        json_string(engine.url), text_or_null(member.spec->name), health_of(member),
        model_names_json(*member.spec), engine.in_flight(), report_json(engine.report()),
        number_or_null(history.hit_rate(engine)), json_list(feeds_by_url[engine.url])));
  }
  return json_list(engines);
}

std::string models_json(const RoutingTable& table, const ExtensionHost& host) {
  StringMap<std::string> tokenizers;
  for (const TokenizerStatus& status : host.tokenizers.status()) {
    tokenizers[status.model] = fmt::format(R"({{"source":{},"detail":{}}})",
                                           json_string(status.source), text_or_null(status.detail));
  }
  std::vector<std::string> models;
  models.reserve(table.targets.size());
  for (const auto& [name, target] : table.targets) {
    if (!target.queue) continue;
    const auto tokenizer = tokenizers.find(name);
    const bool is_in_use = tokenizer != tokenizers.end() && target.pool &&
                           target.pool->scheduler->needs().wants_tokens();
    models.push_back(fmt::format(R"({{"name":{},"engines":{},"held":{},"tokenizer":{}}})",
                                 json_string(name), target.model->candidates->size(),
                                 target.queue->requests.load(),
                                 is_in_use ? tokenizer->second : "null"));
  }
  for (const ProviderName& model : table.provider_names()) {
    models.push_back(fmt::format(R"({{"name":{},"provider":{}}})", json_string(model.name),
                                 json_string(model.provider.name)));
  }
  std::ranges::sort(models);  // each begins with its name
  return json_list(models);
}

}  // namespace warmroute::console
