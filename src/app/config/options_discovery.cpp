#include <fmt/core.h>

#include <algorithm>

#include "app/config/options.h"
#include "engines/dialect.h"
#include "engines/events/event_address.h"
#include "engines/health_probe.h"
#include "lib/base/url.h"
#include "lib/flags/words.h"

namespace warmroute {
namespace {

Result<> check_lengths(const StaticSettings& list) {
  const std::pair<std::string_view, const std::vector<std::string>&> paired[] = {
      {"--static-models", list.models},
      {"--static-model-types", list.model_types},
      {"--static-model-labels", list.model_labels},
      {"--static-kv-events", list.kv_events},
      {"--static-engine-kinds", list.engine_kinds},
      {"--static-mooncake-ports", list.mooncake_ports},
      {"--static-lmcache-instances", list.lmcache_instances}};
  for (const auto& [flag, items] : paired) {
    if (items.empty() || items.size() == list.backends.size()) continue;
    return fail(fmt::format("{} has {} item{} but --static-backends has {}: give one per backend",
                            flag, items.size(), items.size() == 1 ? "" : "s",
                            list.backends.size()));
  }
  return {};
}

Result<> check_backends(const StaticSettings& list) {
  for (size_t i = 0; i < list.backends.size(); ++i) {
    const std::string& text = list.backends[i];
    Result<Url> url = Url::parse(text);
    if (url && text.find_first_of("?#") != std::string::npos) url = fail("it has a query");
    if (!url) {
      bool may_hold_secret = text.find_first_of("@?") != std::string::npos;
      return fail(fmt::format("--static-backends: item {}{} is not an engine's URL: {}", i + 1,
                              may_hold_secret ? "" : ", '" + text + "',", url.error()));
    }
    if (!list.models.empty() && list.models[i].empty()) {
      return fail(fmt::format("--static-models: item {} is empty", i + 1));
    }
  }
  return {};
}

Result<> check_kv_events(const StaticSettings& list) {
  for (const std::string& address : list.kv_events) {
    if (address.empty() || address == kNoFeed) continue;
    Result<EventAddress> parsed = parse_event_address(address);
    if (!parsed) return fail("--static-kv-events: " + parsed.error());
  }
  return {};
}

std::vector<std::string> kind_names() {
  std::vector<std::string> names = {"auto"};
  for (const Dialect* dialect : dialects()) names.emplace_back(dialect->name());
  return names;
}

Result<> check_dialects(const StaticSettings& list) {
  for (const std::string& kind : list.engine_kinds) {
    if (!kind.empty() && kind != "auto" && !kind_named(kind))
      return fail("--static-engine-kinds: " + flags::not_a_choice(kind, kind_names()));
  }
  for (const std::string& item : list.mooncake_ports) {
    uint16_t port = 0;
    if (item.empty() || item == kNoFeed) continue;
    if (const auto read = flags::integer(port, 1).assign(item); !read)
      return fail("--static-mooncake-ports: " + read.error().message);
  }
  return {};
}

Result<> check_aliases(const StaticSettings& list) {
  for (std::string_view pair : list.aliases) {
    size_t colon = pair.find(':');
    if (colon == 0 || colon == std::string_view::npos || colon + 1 == pair.size()) {
      return fail(fmt::format("--static-aliases: '{}' is not ALIAS:MODEL", pair));
    }
  }
  return {};
}

Result<> check_health_checks(const HealthCheckSettings& checks, const StaticSettings& list) {
  if (!checks.enabled) return {};
  if (list.model_types.empty()) {
    return fail("--static-backend-health-checks needs --static-model-types");
  }
  std::vector<std::string> known = model_type_names();
  for (const std::string& type : list.model_types) {
    if (std::find(known.begin(), known.end(), type) != known.end()) continue;
    return fail("--static-model-types: " + flags::not_a_choice(type, known));
  }
  if (checks.interval <= Duration::zero()) {
    return fail("--static-backend-health-check-interval must be greater than 0");
  }
  if (checks.timeout <= Duration::zero()) {
    return fail("--static-backend-health-check-timeout-seconds must be greater than 0");
  }
  return {};
}

// Flags that the chosen mode does not use are not judged.
Result<> settle_mode(DiscoverySettings& settings) {
  const StaticSettings& list = settings.static_list;
  if (settings.mode == DiscoveryMode::unset) {
    if (list.backends.empty()) {
      return fail("no engines: give --static-backends URL,URL or --service-discovery k8s");
    }
    settings.mode = DiscoveryMode::static_list;
  }
  if (settings.mode != DiscoveryMode::static_list) return {};
  if (list.backends.empty()) return fail("--service-discovery static needs --static-backends");
  for (auto check :
       {check_lengths, check_backends, check_kv_events, check_dialects, check_aliases}) {
    if (Result<> checked = check(list); !checked) return checked;
  }
  return check_health_checks(settings.health_checks, list);
}

void add_static_options(flags::Table& table, StaticSettings& list) {
  table.section("Static engines");
  add_reloadable(table, "static-backends", flags::list(list.backends, "URL,..."),
                 "The engines. The lists below pair with this one by position.");
  add_reloadable(table, "static-models", flags::list(list.models, "MODEL,..."),
                 "Each backend's model. Repeat a URL to give it several.")
      .default_is("the engines are asked");
  add_reloadable(table, "static-model-types", flags::list(list.model_types, "TYPE,..."),
                 fmt::format("What health checks send to each backend: {}.",
                             flags::join(model_type_names(), ", ")));
  add_reloadable(table, "static-model-labels", flags::list(list.model_labels, "LABEL,..."),
                 "Each backend's label, which gives it its prefill or decode role.");
  add_reloadable(
      table, "static-kv-events", flags::list(list.kv_events, "ADDRESS,..."),
      "Where each backend publishes its KV events: tcp://HOST:PORT[/REPLAY_PORT], or none.")
      .default_is("the engines are asked");
  add_reloadable(table, "static-engine-kinds", flags::list(list.engine_kinds, "KIND,..."),
                 "Each backend's kind, in place of --engine-kind.");
  add_reloadable(
      table, "static-mooncake-ports", flags::list(list.mooncake_ports, "PORT,..."),
      "Each backend's Mooncake bootstrap port, or none, in place of --kv-mooncake-port.");
  add_reloadable(table, "static-lmcache-instances", flags::list(list.lmcache_instances, "ID,..."),
                 "Each backend's LMCache instance id, or none. It tells apart engines on one IP.");
  add_reloadable(table, "static-aliases", flags::list(list.aliases, "ALIAS:MODEL,..."),
                 "Other names that clients may use for models.");
  add_reloadable(
      table, "static-refresh-interval", flags::seconds(list.refresh_interval),
      "Time between reads of a backend's model cards, adapters and sleep state. With 0 they "
      "are read once.");
}

void add_dialect_options(flags::Table& table, DialectSettings& dialect) {
  std::vector<std::pair<std::string, std::optional<EngineKind>>> kinds;
  for (const std::string& name : kind_names()) kinds.emplace_back(name, kind_named(name));
  table.add("engine-kind", flags::choice(dialect.kind, std::move(kinds)),
            "What the engines are. With auto, each is recognised by its model cards.");
  table.add("kv-connector",
            flags::choice(dialect.connector, {{"nixl", KvConnector::nixl},
                                              {"mooncake", KvConnector::mooncake},
                                              {"shared-cache", KvConnector::shared_cache}}),
            "How vLLM's prefill engines hand a prompt to its decode engines.");
  table.add("kv-mooncake-port", flags::integer(dialect.mooncake_port, 1),
            "The prefill engines' VLLM_MOONCAKE_BOOTSTRAP_PORT.");
}

void add_health_options(flags::Table& table, DiscoverySettings& settings) {
  HealthCheckSettings& checks = settings.health_checks;
  table.section("Engine health");
  add_reloadable(
      table, "static-backend-health-checks", flags::toggle(checks.enabled),
      "Send each static backend a small real request now and then, and avoid it while that "
      "fails.");
  add_reloadable(table, "static-backend-health-check-interval",
                 flags::seconds(checks.interval, Duration::min()),
                 "Time between health checks of one model on one backend.");
  add_reloadable(table, "static-backend-health-check-timeout-seconds",
                 flags::seconds(checks.timeout, Duration::min()),
                 "Time that a health check may take.");
  add_reloadable(
      table, "eject-after-failures", flags::integer(settings.eject_after_failures),
      "Faults in a row that take an engine out of service until it works again. 0 never does.");
  add_reloadable(table, "engine-stats-interval", flags::positive_seconds(settings.scrape_interval),
                 "Time between reads of each engine's /metrics.");
}

}  // namespace

void add_discovery_options(flags::Table& table, DiscoverySettings& settings) {
  table.section("Discovery");
  add_reloadable(table, "service-discovery",
                 flags::choice(settings.mode, {{"static", DiscoveryMode::static_list},
                                               {"k8s", DiscoveryMode::kubernetes},
                                               {"external-only", DiscoveryMode::external_only}}),
                 "Where engines come from.")
      .default_is("static, if there are static backends");
  add_reloadable(
      table, "expected-models", flags::list(settings.expected_models, "MODEL,..."),
      "Models that give 503, not 404, while no engine serves them, so that an autoscaler can "
      "start one.");
  add_dialect_options(table, settings.dialect);
  add_static_options(table, settings.static_list);
  add_health_options(table, settings);
  table.require([&settings] { return settle_mode(settings); });
}

}  // namespace warmroute
