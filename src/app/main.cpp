#include <cstdio>
#include <exception>
#include <vector>

#include "app/check.h"
#include "app/demo.h"
#include "app/process.h"
#include "app/serve.h"
#include "flags/words.h"
#include "prompt/tokenize_command.h"
#include "replay/command.h"
#include "sim/command.h"

namespace warmroute {
namespace {

struct Subcommand {
  std::string_view name;
  int (*run)(flags::Arguments);
};

constexpr Subcommand kSubcommands[] = {
    {"demo", run_demo},         {"check", run_check},
    {"replay", run_replay},     {"sim-engine", run_sim_engine},
    {"tokenize", run_tokenize},
};

int run(flags::Arguments arguments) {
  if (arguments.empty() || arguments[0].starts_with('-')) return run_serve(arguments);
  std::vector<std::string> names;
  for (const Subcommand& subcommand : kSubcommands) {
    if (arguments[0] == subcommand.name) return subcommand.run(arguments.subspan(1));
    names.emplace_back(subcommand.name);
  }
  return flags::report("warmroute", {2, flags::not_a_choice(arguments[0], names)});
}

}  // namespace
}  // namespace warmroute

int main(int argc, char** argv) {
  warmroute::prepare_process();
  try {
    return warmroute::run(std::vector<std::string_view>(argv + 1, argv + argc));
  } catch (const std::exception& thrown) {
    std::fprintf(stderr, "warmroute: %s\n", thrown.what());
    return 1;
  }
}
