#pragma once

#include <string>

#include "lib/flags/table.h"

namespace warmroute {

struct ProviderSettings {
  std::string config_path;
};

void add_providers_options(flags::Table& table, ProviderSettings& settings);

}  // namespace warmroute
