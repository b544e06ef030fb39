#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/config/settings.h"
#include "lib/flags/command_line.h"

namespace warmroute {

// Settings, with what they were made from.
struct Configuration {
  Settings settings;
  std::vector<std::string> warnings;  // to log once logging is set up
  std::vector<flags::Assignment> from_flags;
  std::vector<flags::Assignment> from_file;
  std::string file_text;

  // Empty without a config file.
  const std::string& file_path() const {
    return settings.yaml_config_path.empty() ? settings.json_config_path
                                             : settings.yaml_config_path;
  }
};

struct Startup {
  std::optional<std::string> printout;  // help or the version: print it and exit with 0
  Configuration configuration;          // only without a printout
};

// Reads the arguments after the program's name, the environment and the config file. Blocks.
// Hand an error to flags::report.
flags::Parsed<Startup> load_settings(flags::Arguments arguments);

// What `running` becomes when its file holds `text`. Options that need a restart stay as they are.
Result<Configuration> reload_settings(const Configuration& running, std::string text);

// The value of "dynamic_config" in /health: a JSON object.
std::string dynamic_config_json(const Settings& settings);

}  // namespace warmroute
