#pragma once

#include "lib/flags/table.h"

namespace warmroute {

struct ConsoleSettings {
  bool enabled = false;
  bool shows_demo_controls = false;  // no flag sets it: only the demo has their routes
};

void add_console_options(flags::Table& table, ConsoleSettings& settings);

}  // namespace warmroute
