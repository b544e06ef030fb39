#pragma once

#include "lib/flags/command_line.h"

namespace warmroute {

// `warmroute demo`. Gives the exit code.
int run_demo(flags::Arguments arguments);

}  // namespace warmroute
