#include "lib/flags/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "lib/base/environment.h"

namespace warmroute::flags {

Option& Option::reloadable() {
  is_reloadable = true;
  return *this;
}

Option& Option::environment(std::string variable) {
  environment_variable = std::move(variable);
  return *this;
}

Option& Option::default_is(std::string description) {
  default_text = std::move(description);
  return *this;
}

Option& Table::add(std::string name, Value value, std::string help) {
  std::string default_text = value.kind == Value::Kind::toggle ? "" : value.show();
  return options_.emplace_back(Option{std::move(name), std::move(value), std::move(help), section_,
                                      std::move(default_text)});
}

const Option* Table::find(std::string_view name) const {
  auto found = std::find_if(options_.begin(), options_.end(),
                            [name](const Option& option) { return option.name == name; });
  return found == options_.end() ? nullptr : &*found;
}

Option* Table::find(std::string_view name) {
  return const_cast<Option*>(std::as_const(*this).find(name));
}

std::vector<std::string> Table::read_environment() const {
  std::vector<std::string> skipped;
  for (const Option& option : options_) {
    const std::string& variable = option.environment_variable;
    const std::string given = variable.empty() ? "" : environment_variable(variable);
    if (given.empty()) continue;
    if (Parsed<> assigned = option.value.assign(given); !assigned) {
      skipped.push_back(fmt::format("{} is ignored: {}", variable, assigned.error().message));
    }
  }
  return skipped;
}

Parsed<> Table::check_rules() const {
  for (const auto& rule : rules_) {
    if (Result<> held = rule(); !held) return invalid(std::move(held.error()));
  }
  return {};
}

}  // namespace warmroute::flags
