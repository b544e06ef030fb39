#include "lib/flags/value.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "lib/base/text.h"
#include "lib/flags/words.h"

namespace warmroute::flags {
namespace {

using Kind = Value::Kind;

struct Unit {
  std::string_view suffix;
  double factor;
};

// A suffix comes before any shorter one that it ends with.
constexpr Unit kTimeUnits[] = {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}};
constexpr Unit kSizeUnits[] = {{"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10},
                               {"Gi", 1 << 30},  {"Mi", 1 << 20},  {"Ki", 1 << 10},
                               {"GB", 1e9},      {"MB", 1e6},      {"KB", 1e3},
                               {"G", 1e9},       {"M", 1e6},       {"k", 1e3}};

// Ten years: far from where the clock's arithmetic overflows.
constexpr double kMostSeconds = 10 * 365 * 86400.0;
constexpr double kMostBytes = 0x1p60;

// Removes what Python's int() and float() skip: spaces, a plus sign and underscores among digits.
std::string plain_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  auto is_digit = [text](size_t i) { return i < text.size() && text[i] >= '0' && text[i] <= '9'; };
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '_' || !is_digit(i - 1) || !is_digit(i + 1)) plain += text[i];
  }
  return plain;
}

std::optional<double> read_quantity(std::string_view text, std::span<const Unit> units = {}) {
  text = trim(text);
  double factor = 1;
  for (const Unit& unit : units) {
    if (text.size() < unit.suffix.size()) continue;
    if (!equals_ignoring_case(text.substr(text.size() - unit.suffix.size()), unit.suffix)) continue;
    text.remove_suffix(unit.suffix.size());
    factor = unit.factor;
    break;
  }
  std::optional<double> number = parse_real(plain_number(text));
  if (!number || !std::isfinite(*number)) return std::nullopt;
  return *number * factor;
}

template <class Number>
Parsed<> check_range(Number number, Number least, Number most) {
  if (number < least) return invalid(fmt::format("must be at least {}, not {}", least, number));
  if (number > most) return invalid(fmt::format("must be at most {}, not {}", most, number));
  return {};
}

std::optional<bool> read_truth(std::string_view text) {
  auto is = [word = trim(text)](std::string_view known) {
    return equals_ignoring_case(word, known);
  };
  if (is("true") || is("yes") || is("on") || is("1")) return true;
  if (is("false") || is("no") || is("off") || is("0")) return false;
  return std::nullopt;
}

std::string show_bytes(size_t count) {
  for (const Unit& unit : std::span(kSizeUnits).first(3)) {
    auto factor = static_cast<size_t>(unit.factor);
    if (count > 0 && count % factor == 0) return fmt::format("{}{}", count / factor, unit.suffix);
  }
  return std::to_string(count);
}

}  // namespace

Value text(std::string& target, std::string placeholder) {
  auto assign = [&target](std::string_view given) -> Parsed<> {
    target = given;
    return {};
  };
  return {Kind::text, std::move(placeholder), assign, [&target] { return target; }};
}

Value toggle(bool& target, bool when_given) {
  auto assign = [&target, when_given](std::string_view given) -> Parsed<> {
    std::optional<bool> truth = read_truth(given);
    if (!truth) return unreadable(fmt::format("'{}' is neither true nor false", given));
    target = *truth == when_given;
    return {};
  };
  return {Kind::toggle, "", assign,
          [&target, when_given] { return target == when_given ? "true" : "false"; }};
}

Value list(std::vector<std::string>& target, std::string placeholder) {
  auto assign = [&target](std::string_view given) -> Parsed<> {
    std::vector<std::string_view> items = split(given, ',');
    if (!items.empty() && items.back().empty()) items.pop_back();
    target.assign(items.begin(), items.end());
    return {};
  };
  return {Kind::list, std::move(placeholder), assign, [&target] { return join(target, ","); }};
}

Value repeated(std::vector<std::string>& target, std::string placeholder) {
  auto assign = [&target](std::string_view given) -> Parsed<> {
    target.emplace_back(given);
    return {};
  };
  return {Kind::repeated, std::move(placeholder), assign, [&target] { return join(target, ","); }};
}

Value choice(std::string& target, std::vector<std::string> choices) {
  auto set = [&target, choices](size_t index) { target = choices[index]; };
  return detail::choice(std::move(choices), set, [&target] { return target; });
}

Value real(double& target, double least, double most) {
  auto assign = [&target, least, most](std::string_view given) -> Parsed<> {
    std::optional<double> number = read_quantity(given);
    if (!number) return unreadable(fmt::format("'{}' is not a number", given));
    return check_range(*number, least, most).map([&] { target = *number; });
  };
  return {Kind::number, "NUMBER", assign, [&target] { return fmt::format("{}", target); }};
}

Value seconds(Duration& target, Duration least) {
  auto assign = [&target, least](std::string_view given) -> Parsed<> {
    std::optional<double> number = read_quantity(given, kTimeUnits);
    if (!number) {
      return unreadable(fmt::format("'{}' is not a time such as 30, 0.5, 250ms or 5m", given));
    }
    if (least > Duration::zero() && *number <= 0) {
      return invalid(fmt::format("must be greater than 0, not {}", *number));
    }
    return check_range(*number, std::max(to_seconds(least), -kMostSeconds), kMostSeconds).map([&] {
      target = std::chrono::round<Duration>(std::chrono::duration<double>(*number));
    });
  };
  return {Kind::number, "SECONDS", assign,
          [&target] { return fmt::format("{}", to_seconds(target)); }};
}

Value positive_seconds(Duration& target) { return seconds(target, std::chrono::milliseconds(1)); }

Value bytes(size_t& target, size_t least) {
  auto assign = [&target, least](std::string_view given) -> Parsed<> {
    std::optional<double> number = read_quantity(given, kSizeUnits);
    if (!number) return unreadable(fmt::format("'{}' is not a size such as 4096 or 64MiB", given));
    return check_range(*number, static_cast<double>(least), kMostBytes).map([&] {
      target = static_cast<size_t>(*number);
    });
  };
  return {Kind::text, "BYTES", assign, [&target] { return show_bytes(target); }};
}

Value detail::integer(int64_t least, int64_t most, std::function<void(int64_t)> set,
                      std::function<std::optional<int64_t>()> get) {
  auto assign = [least, most, set = std::move(set)](std::string_view given) -> Parsed<> {
    std::optional<int64_t> number = parse_integer(plain_number(given));
    if (!number) return unreadable(fmt::format("'{}' is not a whole number", given));
    return check_range(*number, least, most).map([&] { set(*number); });
  };
  auto show = [get = std::move(get)] {
    std::optional<int64_t> number = get();
    return number ? std::to_string(*number) : "";
  };
  return {Kind::number, "N", std::move(assign), std::move(show)};
}

Value detail::choice(std::vector<std::string> names, std::function<void(size_t)> set,
                     std::function<std::string()> show) {
  auto assign = [names, set = std::move(set)](std::string_view given) -> Parsed<> {
    auto found = std::find(names.begin(), names.end(), trim(given));
    if (found == names.end()) return unreadable(not_a_choice(given, names));
    set(found - names.begin());
    return {};
  };
  return {Kind::text, "NAME", std::move(assign), std::move(show), std::move(names)};
}

}  // namespace warmroute::flags
