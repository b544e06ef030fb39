#pragma once

#include <span>
#include <string_view>

namespace warmroute {

// `warmroute sim-engine`. `args` are those after the subcommand. Gives the exit code.
int run_sim_engine(std::span<const std::string_view> args);

}  // namespace warmroute
