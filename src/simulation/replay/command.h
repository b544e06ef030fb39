#pragma once

#include <span>
#include <string_view>

namespace warmroute {

// `warmroute replay`. `args` are those after the subcommand; the result is the exit code.
int run_replay(std::span<const std::string_view> args);

}  // namespace warmroute
