#include <cstdio>
#include <exception>
#include <vector>

#include "app/check.h"
#include "app/demo/demo.h"
#include "app/process.h"
#include "app/serve.h"
#include "lib/flags/completion.h"
#include "lib/flags/words.h"
#include "simulation/replay/command.h"
#include "simulation/server/command.h"
#include "tokenizer/tokenize_command.h"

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

// `words` are those after the program's name. A subcommand completes its own options.
int complete_subcommand(flags::Arguments words) {
  for (const Subcommand& subcommand : kSubcommands) {
    if (words.size() == 1 && subcommand.name.starts_with(words[0])) {
      std::puts(std::string(subcommand.name).c_str());
    } else if (subcommand.name == words[0]) {
      std::vector<std::string_view> question(words.begin(), words.end());
      question[0] = flags::kComplete;
      return subcommand.run(question);
    }
  }
  return 0;
}

int run(flags::Arguments arguments) {
  if (flags::asks_for_completion(arguments) && !arguments[1].starts_with('-')) {
    return complete_subcommand(arguments.subspan(1));
  }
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
