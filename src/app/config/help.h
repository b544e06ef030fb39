#pragma once

#include <string>

#include "lib/flags/table.h"

namespace warmroute {

// What --help prints.
std::string router_help(const flags::Table& table);

// docs/options.md.
std::string options_page(const flags::Table& table);

}  // namespace warmroute
