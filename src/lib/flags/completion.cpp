#include "lib/flags/completion.h"

#include <fmt/core.h>

namespace warmroute::flags {
namespace {

constexpr std::string_view kAnyFile = ":files\n";
constexpr std::string_view kAnyFolder = ":folders\n";

std::string_view first_sentence(std::string_view help) {
  if (help.ends_with('.')) help.remove_suffix(1);
  return help.substr(0, help.find(". "));
}

std::string matching_values(const Value& value, std::string_view typed) {
  if (value.placeholder == "FILE") return std::string(kAnyFile);
  if (value.placeholder == "FOLDER" || value.placeholder == "DIR") return std::string(kAnyFolder);
  std::string lines;
  for (const std::string& choice : value.choices) {
    if (choice.starts_with(typed)) lines += choice + '\n';
  }
  return lines;
}

std::string matching_flags(const Table& table, std::string_view typed) {
  std::string lines;
  auto offer = [&](const std::string& flag, std::string_view help) {
    if (flag.starts_with(typed)) lines += fmt::format("{}\t{}\n", flag, first_sentence(help));
  };
  offer("--help", "Print the options and exit.");
  for (const Option& option : table.options()) offer("--" + option.name, option.help);
  return lines;
}

}  // namespace

bool asks_for_completion(Arguments arguments) {
  return arguments.size() >= 2 && arguments.front() == kComplete;
}

std::optional<std::string> completions(const Table& table, Arguments arguments) {
  if (!asks_for_completion(arguments)) return std::nullopt;
  std::string_view typed = arguments.back();
  std::string_view previous = arguments[arguments.size() - 2];
  const Option* option = previous.starts_with("--") ? table.find(previous.substr(2)) : nullptr;
  if (option != nullptr && option->value.kind != Value::Kind::toggle) {
    return matching_values(option->value, typed);
  }
  if (table.operand_target() != nullptr && !typed.starts_with('-')) return std::string(kAnyFile);
  return matching_flags(table, typed);
}

}  // namespace warmroute::flags
