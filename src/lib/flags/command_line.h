#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lib/flags/table.h"

// The syntax is that of Python's argparse: `--flag value` or `--flag=value`, any unambiguous
// prefix of a flag, and the last repeat wins.
namespace warmroute::flags {

using Arguments = std::span<const std::string_view>;

// A value for an option, before it is parsed and stored.
struct Assignment {
  std::string name;
  std::string text;
  std::string origin;  // opens a message about it: "--port", "router.yaml:3: port"
};

struct CommandLine {
  std::vector<Assignment> assignments;
  std::vector<std::string> operands;
  bool wants_help = false;
};

// `arguments` are those after the program or subcommand. Sets nothing.
Parsed<CommandLine> read_command_line(const Table& table, Arguments arguments);

Parsed<> assign(const Table& table, std::span<const Assignment> assignments);

struct Command {
  std::string_view name;      // "warmroute replay"
  std::string_view synopsis;  // "[OPTIONS] TRACE..."
  std::string_view summary;
};

// All that a subcommand needs: sets the table's variables and checks its rules. If the command
// should not run, this prints the help or the mistake and gives the exit code.
std::optional<int> parse_or_explain(const Command& command, const Table& table,
                                    Arguments arguments);

// Prints a mistake to standard error and gives its exit code.
int report(std::string_view command_name, const Error& error);

}  // namespace warmroute::flags
