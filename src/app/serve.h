#pragma once

#include "lib/flags/command_line.h"

namespace warmroute {

// Runs the router until a signal stops it. Gives the exit code.
int run_serve(flags::Arguments arguments);

}  // namespace warmroute
