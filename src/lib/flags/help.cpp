#include "lib/flags/help.h"

#include <fmt/core.h>

#include <algorithm>

#include "lib/base/text.h"
#include "lib/flags/words.h"

namespace warmroute::flags {
namespace {

constexpr size_t kWidth = 100;
constexpr size_t kHelpColumn = 34;

struct Section {
  std::string_view title;
  std::vector<const Option*> options;
};

// Options under one title come together, wherever they were added.
std::vector<Section> sections_of(const Table& table) {
  std::vector<Section> sections;
  for (const Option& option : table.options()) {
    auto found = std::find_if(sections.begin(), sections.end(),
                              [&](const Section& known) { return known.title == option.section; });
    (found == sections.end() ? sections.emplace_back(Section{option.section}) : *found)
        .options.push_back(&option);
  }
  return sections;
}

std::string usage_of(const Option& option) {
  const std::string& placeholder = option.value.placeholder;
  return "--" + option.name + (placeholder.empty() ? "" : " " + placeholder);
}

// `quote` goes around each literal.
std::string description_of(const Option& option, const std::string& quote) {
  std::string text = option.help;
  if (!option.value.choices.empty()) {
    text += " One of " + quote + join(option.value.choices, quote + ", " + quote) + quote + ".";
  }
  if (option.value.kind == Value::Kind::repeated) text += " May be repeated.";
  if (!option.environment_variable.empty()) {
    text += " Also read from " + quote + option.environment_variable + quote + ".";
  }
  return text;
}

void append_entry(std::string& out, std::string_view usage, std::string_view description) {
  std::string line = fmt::format("  {}", usage);
  for (std::string_view word : split(description, ' ')) {
    bool is_first = line[2] != ' ' && line.size() == usage.size() + 2;
    if (is_first ? line.size() + 2 > kHelpColumn : line.size() + 1 + word.size() > kWidth) {
      out += line + '\n';
      line.clear();
    }
    line.resize(std::max(kHelpColumn, line.size() + 1), ' ');
    line += word;
  }
  out += line + '\n';
}

}  // namespace

std::string help_text(const Command& command, const Table& table) {
  std::string out =
      fmt::format("Usage: {} {}\n\n{}\n\n", command.name, command.synopsis, command.summary);
  append_entry(out, "-h, --help", "Print this help and exit.");
  for (const Section& section : sections_of(table)) {
    out += fmt::format("\n{}:\n", section.title);
    for (const Option* option : section.options) {
      std::string description = description_of(*option, "");
      if (!option->default_text.empty()) description += " Default: " + option->default_text + ".";
      append_entry(out, usage_of(*option), description);
    }
  }
  return out;
}

std::string help_markdown(const Table& table) {
  std::string out;
  for (const Section& section : sections_of(table)) {
    out += fmt::format("\n## {}\n\n", section.title);
    for (const Option* option : section.options) {
      std::vector<std::string> notes;
      if (!option->default_text.empty()) notes.push_back("default: " + option->default_text);
      if (option->is_reloadable) notes.emplace_back("*reloads*");
      out += fmt::format("- `{}`{}: {}\n", usage_of(*option),
                         notes.empty() ? "" : " (" + join(notes, "; ") + ")",
                         description_of(*option, "`"));
    }
  }
  return out;
}

}  // namespace warmroute::flags
