#include "app/config/options.h"

namespace warmroute {

void add_listener_options(flags::Table& table, Settings& settings) {
  table.section("Listening");
  table.add("host", flags::text(settings.host, "ADDRESS"), "Address to listen on.");
  table.add("port", flags::integer(settings.port), "Port to listen on. 0 takes any free port.");
  table.add("root-path", flags::text(settings.root_path, "PATH"),
            "Prefix that a front proxy has already stripped. Routes stay at /.");

  table.section("Config file");
  table.add("dynamic-config-yaml", flags::text(settings.yaml_config_path, "FILE"),
            "YAML file that may set any flag by its snake_case name. It is read again when it "
            "changes.");
  table.add("dynamic-config-json", flags::text(settings.json_config_path, "FILE"),
            "The same in JSON.");
}

void add_logging_options(flags::Table& table, Settings& settings) {
  using log::Format;
  using log::Level;
  table.section("Logging");
  add_reloadable(table, "log-level",
                 flags::choice(settings.logging.level, {{"critical", Level::critical},
                                                        {"error", Level::error},
                                                        {"warning", Level::warning},
                                                        {"info", Level::info},
                                                        {"debug", Level::debug},
                                                        {"trace", Level::debug}}),
                 "The least severe lines to write.");
  table.add(
      "log-format",
      flags::choice(settings.logging.format, {{"text", Format::text}, {"json", Format::json}}),
      "The form of each line.");
  table.add("log-stats", flags::toggle(settings.log_stats), "Log each engine's load now and then.");
  table.add("log-stats-interval", flags::seconds(settings.log_stats_interval, Duration::min()),
            "Time between those lines.");
  table.require([&settings]() -> Result<> {
    if (!settings.log_stats || settings.log_stats_interval > Duration::zero()) return {};
    return fail("--log-stats-interval must be greater than 0");
  });
  table.add("request-log", flags::text(settings.proxy.request_log, "FILE"),
            "Append a JSON line for each request, with no prompt text. - is standard output. "
            "SIGHUP reopens the file.");
  table.add("record-trace", flags::text(settings.record_trace, "FILE"),
            "Write a trace of the traffic, with no prompt text, for warmroute replay.");
}

}  // namespace warmroute
