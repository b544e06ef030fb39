#pragma once

#include <string>

#include "lib/flags/table.h"

namespace warmroute {

// What is empty here comes from the OTEL_* variables.
struct OtelSettings {
  std::string endpoint;
  std::string protocol;
  std::string service_name;
  bool secure = false;
};

void add_otel_options(flags::Table& table, OtelSettings& settings);

}  // namespace warmroute
