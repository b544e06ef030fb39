#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/config_file/document.h"
#include "lib/flags/command_line.h"

namespace warmroute {

struct ConfigFile {
  std::vector<flags::Assignment> assignments;
  std::vector<std::string> warnings;
};

// The key that stands for an option in a file.
std::string key_of(std::string_view option_name);

// Turns a file's keys into values for the table's options. Errors name the path and the line.
Result<ConfigFile> parse_config_file(const flags::Table& table, const std::string& path,
                                     FileFormat format, std::string_view bytes);

}  // namespace warmroute
