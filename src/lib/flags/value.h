#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/base/clock.h"
#include "lib/flags/error.h"

// Each function here ties a kind of value to a variable, which must outlive the table. What the
// variable holds at that moment is the default.
namespace warmroute::flags {

struct Value {
  enum class Kind {
    text,
    number,
    toggle,    // takes no value on the command line
    list,      // comma-separated
    repeated,  // each use adds an item
  };

  Kind kind = Kind::text;
  std::string placeholder;  // stands for the value in help
  // The error says what is wrong with the text; the caller adds where it came from.
  std::function<Parsed<>(std::string_view)> assign;
  std::function<std::string()> show;  // empty when unset
  std::vector<std::string> choices;
};

Value text(std::string& target, std::string placeholder = "TEXT");
// The flag sets `target` to `when_given`: pass false for a flag such as --no-colour.
Value toggle(bool& target, bool when_given = true);
// Items are trimmed, and a last comma is ignored.
Value list(std::vector<std::string>& target, std::string placeholder = "A,B");
Value repeated(std::vector<std::string>& target, std::string placeholder);
Value choice(std::string& target, std::vector<std::string> choices);

inline constexpr double kUnbounded = std::numeric_limits<double>::infinity();
Value real(double& target, double least = -kUnbounded, double most = kUnbounded);

// Seconds, with a fraction if wanted, or with a unit: 250ms, 30s, 5m, 1h.
Value seconds(Duration& target, Duration least = Duration::zero());
Value positive_seconds(Duration& target);

// Bytes, or with a unit: 64KiB, 128MiB, 2GiB, 10MB.
Value bytes(size_t& target, size_t least = 0);

namespace detail {

Value integer(int64_t least, int64_t most, std::function<void(int64_t)> set,
              std::function<std::optional<int64_t>()> get);
Value choice(std::vector<std::string> names, std::function<void(size_t)> set,
             std::function<std::string()> show);

template <class T>
constexpr int64_t kLargest =
    sizeof(T) < sizeof(int64_t) ? std::numeric_limits<T>::max() : INT64_MAX;

}  // namespace detail

template <std::integral T>
Value integer(T& target, int64_t least = std::numeric_limits<T>::min(),
              int64_t most = detail::kLargest<T>) {
  return detail::integer(
      least, most, [&target](int64_t number) { target = static_cast<T>(number); },
      [&target] { return static_cast<int64_t>(target); });
}

template <std::integral T>
Value integer(std::optional<T>& target, int64_t least = std::numeric_limits<T>::min(),
              int64_t most = detail::kLargest<T>) {
  return detail::integer(
      least, most, [&target](int64_t number) { target = static_cast<T>(number); },
      [&target] { return std::optional<int64_t>(target); });
}

// For an enum. Where two names mean the same, the first is shown.
template <class T>
Value choice(T& target, std::vector<std::pair<std::string, std::type_identity_t<T>>> named) {
  std::vector<std::string> names;
  names.reserve(named.size());
  for (const auto& [name, value] : named) names.push_back(name);
  return detail::choice(
      std::move(names), [&target, named](size_t index) { target = named[index].second; },
      [&target, named] {
        for (const auto& [name, value] : named) {
          if (value == target) return name;
        }
        return std::string();
      });
}

}  // namespace warmroute::flags
