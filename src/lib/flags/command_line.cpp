#include "lib/flags/command_line.h"

#include <fmt/core.h>

#include <cstdio>

#include "lib/base/text.h"
#include "lib/flags/completion.h"
#include "lib/flags/help.h"
#include "lib/flags/words.h"

namespace warmroute::flags {
namespace {

constexpr std::string_view kHelp = "--help";

// The flag that `given` names, in full or by a prefix.
Parsed<std::string> complete_flag(const Table& table, std::string_view given) {
  if (given == "-h" || given == kHelp) return std::string(kHelp);
  std::vector<std::string> all = {std::string(kHelp)};
  std::vector<std::string> matches;
  std::vector<std::string> elders;
  std::vector<std::string> owners;
  bool is_long = given.size() > 2 && given.starts_with("--");
  if (is_long && kHelp.starts_with(given)) matches = elders = owners = all;
  for (const Option& option : table.options()) {
    const std::string& flag = all.emplace_back("--" + option.name);
    if (flag == given) return flag;
    if (!is_long || !flag.starts_with(given)) continue;
    matches.push_back(flag);
    if (!option.yields_prefixes) elders.push_back(flag);
    if (option.owns_prefixes) owners.push_back(flag);
  }
  if (matches.size() == 1) return matches.front();
  if (elders.size() == 1) return elders.front();
  if (owners.size() == 1) return owners.front();
  if (matches.empty()) {
    return unreadable(fmt::format("unknown flag {}{}", given, suggestion(given, all)));
  }
  return unreadable(fmt::format("{} is ambiguous: it could be {}", given, join(matches, ", ")));
}

bool looks_like_flag(std::string_view argument) {
  if (argument.size() < 2 || argument[0] != '-' || parse_real(argument)) return false;
  return argument.substr(0, argument.find('=')).find(' ') == std::string_view::npos;
}

// Takes the flag at the front of `rest`, and its value.
Parsed<> take_flag(const Table& table, Arguments& rest, CommandLine& line) {
  std::string_view argument = rest.front();
  rest = rest.subspan(1);
  size_t equals = argument.find('=');
  bool has_value = equals != std::string_view::npos;
  Parsed<std::string> flag = complete_flag(table, argument.substr(0, equals));
  if (!flag) return fail(flag.error());
  if (*flag == kHelp) {
    line.wants_help = true;
    return {};
  }
  const Option& option = *table.find(flag->substr(2));
  std::string_view text = "true";
  if (option.value.kind == Value::Kind::toggle && !option.may_stand_alone) {
    if (has_value) return unreadable(*flag + " is a switch and takes no value");
  } else if (has_value) {
    text = argument.substr(equals + 1);
  } else if (rest.empty() || looks_like_flag(rest.front())) {
    if (!option.may_stand_alone)
      return unreadable(fmt::format("{0} needs a value: {0} {1}", *flag, option.value.placeholder));
  } else {
    text = rest.front();
    rest = rest.subspan(1);
  }
  if (option.value.kind != Value::Kind::repeated) {
    std::erase_if(line.assignments, [&](const Assignment& a) { return a.name == option.name; });
  }
  line.assignments.push_back({option.name, std::string(text), *flag});
  return {};
}

std::string stray_argument(const Table& table, const CommandLine& line, std::string_view argument) {
  std::string message = fmt::format("unexpected argument '{}'", argument);
  if (line.assignments.empty()) return message;
  const Assignment& last = line.assignments.back();
  Value::Kind kind = table.find(last.name)->value.kind;
  if (kind == Value::Kind::toggle) return message + ": " + last.origin + " takes no value";
  if (kind == Value::Kind::list) {
    return message + ": join the items of " + last.origin + " with commas and no spaces";
  }
  return message + " after " + last.origin;
}

}  // namespace

Parsed<CommandLine> read_command_line(const Table& table, Arguments arguments) {
  CommandLine line;
  bool flags_ended = false;
  while (!arguments.empty() && !line.wants_help) {
    std::string_view argument = arguments.front();
    if (!flags_ended && argument == "--") {
      flags_ended = true;
    } else if (!flags_ended && looks_like_flag(argument)) {
      if (Parsed<> taken = take_flag(table, arguments, line); !taken) return fail(taken.error());
      continue;
    } else if (table.operand_target() != nullptr) {
      line.operands.emplace_back(argument);
    } else {
      return unreadable(stray_argument(table, line, argument));
    }
    arguments = arguments.subspan(1);
  }
  return line;
}

Parsed<> assign(const Table& table, std::span<const Assignment> assignments) {
  for (const Assignment& assignment : assignments) {
    Parsed<> assigned = table.find(assignment.name)->value.assign(assignment.text);
    if (assigned) continue;
    assigned.error().message.insert(0, assignment.origin + ": ");
    return assigned;
  }
  return {};
}

std::optional<int> parse_or_explain(const Command& command, const Table& table,
                                    Arguments arguments) {
  if (auto candidates = completions(table, arguments)) {
    std::fputs(candidates->c_str(), stdout);
    return 0;
  }
  Parsed<CommandLine> line = read_command_line(table, arguments);
  if (!line) return report(command.name, line.error());
  if (line->wants_help) {
    std::fputs(help_text(command, table).c_str(), stdout);
    return 0;
  }
  for (const std::string& skipped : table.read_environment()) {
    fmt::print(stderr, "{}: {}\n", command.name, skipped);
  }
  if (auto* operands = table.operand_target()) *operands = std::move(line->operands);
  Parsed<> done = assign(table, line->assignments).and_then([&] { return table.check_rules(); });
  if (!done) return report(command.name, done.error());
  return std::nullopt;
}

int report(std::string_view command_name, const Error& error) {
  fmt::print(stderr, "{0}: error: {1}\nRun '{0} --help' for the options.\n", command_name,
             error.message);
  return error.exit_code;
}

}  // namespace warmroute::flags
