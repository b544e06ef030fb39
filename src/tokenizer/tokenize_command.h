#pragma once

#include "lib/flags/command_line.h"

namespace warmroute {

// `warmroute tokenize`. Gives the exit code.
int run_tokenize(flags::Arguments arguments);

}  // namespace warmroute
