#include "config/options.h"

#include "config/python_router_flags.h"

namespace warmroute {

flags::Table option_table(Settings& settings) {
  flags::Table table;
  table.require([&settings] { return refuse_unbuilt_features(settings); });
  add_listener_options(table, settings);
  add_discovery_options(table, settings.discovery);
  add_kubernetes_options(table, settings.kubernetes);
  add_routing_options(table, settings);
  add_tokenizer_options(table, settings.tokenizers);
  add_kv_options(table, settings.kv);
  add_logging_options(table, settings);
  add_serving_options(table, settings);
  add_resume_options(table, settings.resume);
  add_unbuilt_options(table, settings);
  for (const PythonRouterFlag& flag : kPythonRouterFlags) {
    if (flags::Option* option = table.find(flag.name)) option->owns_prefixes = true;
  }
  return table;
}

}  // namespace warmroute
