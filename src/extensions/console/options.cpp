#include "extensions/console/settings.h"

namespace warmroute {

void add_console_options(flags::Table& table, ConsoleSettings& settings) {
  table.section("Console");
  table.add("enable-console", flags::toggle(settings.enabled),
            "Serve /console and /explain to anyone. With client keys they are always on, for admin "
            "keys.");
}

}  // namespace warmroute
