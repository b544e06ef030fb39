#include "app/config/options.h"

#include "app/config/python_router_flags.h"

namespace warmroute {

namespace {

Result<> settle_external_only(Settings& settings) {
  DiscoverySettings& discovery = settings.discovery;
  const bool has_providers = !settings.providers.config_path.empty();
  if (has_providers && discovery.mode == DiscoveryMode::unset &&
      discovery.static_list.backends.empty()) {
    discovery.mode = DiscoveryMode::external_only;
  }
  if (discovery.mode != DiscoveryMode::external_only) return {};
  if (!has_providers) {
    return fail("--service-discovery external-only needs --external-providers-config");
  }
  discovery.static_list = {};
  return {};
}

}  // namespace

flags::Option& add_reloadable(flags::Table& table, std::string name, flags::Value value,
                              std::string help) {
  return table.add(std::move(name), std::move(value), std::move(help)).reloadable();
}

flags::Table option_table(Settings& settings) {
  flags::Table table;
  table.require([&settings] { return settle_external_only(settings); });
  add_listener_options(table, settings);
  add_discovery_options(table, settings.discovery);
  add_kubernetes_options(table, settings.kubernetes);
  add_picker_options(table, settings);
  add_routing_options(table, settings);
  add_tokenizer_options(table, settings.tokenizers);
  add_kv_options(table, settings.kv);
  add_logging_options(table, settings);
  add_serving_options(table, settings);
  add_resume_options(table, settings.resume);
  add_gate_options(table, settings.gates);
  add_batches_options(table, settings.batches);
  add_providers_options(table, settings.providers);
  add_callbacks_options(table, settings.callbacks);
  add_semantic_options(table, settings.semantic_cache);
  add_pii_options(table, settings.pii);
  add_otel_options(table, settings.otel);
  add_sentry_options(table, settings.sentry);
  add_console_options(table, settings.console);
  add_replicas_options(table, settings.replicas);
  for (const PythonRouterFlag& flag : kPythonRouterFlags) {
    if (flags::Option* option = table.find(flag.name)) option->owns_prefixes = true;
  }
  return table;
}

}  // namespace warmroute
