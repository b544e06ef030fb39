#pragma once

#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/flags/value.h"

namespace warmroute::flags {

struct Option {
  std::string name;  // without the dashes
  Value value;
  std::string help;
  std::string section;
  std::string default_text;
  std::string environment_variable;
  bool is_reloadable = false;
  bool owns_prefixes = false;  // an ambiguous prefix selects this option

  // It came after a release, in which its prefixes may have selected another option.
  bool yields_prefixes = false;
  // As with Go's flags, it may be written alone, which means "true", or be given a value.
  bool may_stand_alone = false;

  // A change in the config file takes effect without a restart.
  Option& reloadable();
  // The environment variable is used if no flag or config key sets the option.
  Option& environment(std::string variable);
  // For a default that the value does not explain, such as 0 for "one per core".
  Option& default_is(std::string description);
};

// The options of one command, tied to the variables that they set:
//   table.section("Listening");
//   table.add("port", flags::integer(settings.port), "Port to listen on.");
class Table {
 public:
  // Heads the options that follow, in help.
  void section(std::string title) { section_ = std::move(title); }
  Option& add(std::string name, Value value, std::string help);
  // A rule that spans options. It runs after all are set, and its error names the flags.
  void require(std::function<Result<>()> rule) { rules_.push_back(std::move(rule)); }
  // Collects the arguments that are not flags. Without this they are mistakes.
  void operands(std::vector<std::string>& target) { operands_ = &target; }

  const std::deque<Option>& options() const { return options_; }
  Option* find(std::string_view name);
  const Option* find(std::string_view name) const;
  std::vector<std::string>* operand_target() const { return operands_; }

  // A variable that is blank is skipped. One that cannot be read is skipped and named in the
  // result.
  std::vector<std::string> read_environment() const;
  Parsed<> check_rules() const;

 private:
  std::string section_ = "Options";
  std::deque<Option> options_;
  std::vector<std::function<Result<>()>> rules_;
  std::vector<std::string>* operands_ = nullptr;
};

}  // namespace warmroute::flags
