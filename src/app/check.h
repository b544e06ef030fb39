#pragma once

#include "lib/flags/command_line.h"

namespace warmroute {

// `warmroute check`: validates the router's options, then reports what they can reach.
int run_check(flags::Arguments arguments);

}  // namespace warmroute
