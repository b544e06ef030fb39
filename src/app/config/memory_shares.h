#pragma once

#include <functional>
#include <string_view>

#include "app/config/settings.h"

namespace warmroute {

// Lowers each bound on memory to its share of the memory limit, unless its option was given.
void share_out_memory(Settings& settings, const std::function<bool(std::string_view)>& is_given);

}  // namespace warmroute
