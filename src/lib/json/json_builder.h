#pragma once

#include <fmt/core.h>

#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "lib/base/text.h"
#include "lib/json/json_view.h"

// Writes compact JSON. A value may be text, a number, a bool, nullptr, an optional (null if empty),
// a builder, or a range of any of these. Wrap text that is JSON already in a JsonValue.
//
//   JsonObjectBuilder().set("id", id).set("usage", JsonObjectBuilder().set("tokens", 3)).take()
namespace warmroute {

template <class Value>
void append_json(std::string& out, const Value& value) {
  if constexpr (std::is_null_pointer_v<Value>) {
    out += "null";
  } else if constexpr (std::is_same_v<Value, JsonValue>) {
    out += value ? value.raw() : "null";
  } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
    append_json_string(out, value);
  } else if constexpr (std::is_arithmetic_v<Value>) {
    if (!std::isfinite(static_cast<double>(value))) return append_json(out, nullptr);
    out += fmt::format("{}", value);
  } else if constexpr (requires { value.append_to(out); }) {
    value.append_to(out);
  } else if constexpr (requires { value.has_value(); }) {
    value.has_value() ? append_json(out, *value) : append_json(out, nullptr);
  } else {
    out += '[';
    for (const auto& item : value) append_json(out.back() == '[' ? out : out += ',', item);
    out += ']';
  }
}

inline std::optional<std::string_view> null_if_empty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

// A number with a fixed count of decimals.
struct JsonDecimal {
  void append_to(std::string& out) const { out += fmt::format("{:.{}f}", value, decimals); }

  double value;
  int decimals;
};

// Python's json module puts a space after commas and colons. Logs and traces do the same.
enum class JsonSpacing { compact, python };

// Members appear in the order that they were added.
class JsonObjectBuilder {
 public:
  JsonObjectBuilder() = default;
  explicit JsonObjectBuilder(JsonSpacing spacing) : gap_(spacing == JsonSpacing::python ? 1 : 0) {}

  // `key` is text, or the key of a JsonMember.
  template <class Key, class Value>
  JsonObjectBuilder& set(const Key& key, const Value& value) {
    if (text_.size() > 1) (text_ += ',').append(gap_, ' ');
    append_json(text_, key);
    append_json((text_ += ':').append(gap_, ' '), value);
    return *this;
  }

  // Takes a value that is JSON already, and leaves it out if it is missing or null.
  JsonObjectBuilder& add(std::string_view key, std::string_view raw) {
    return raw.empty() || raw == "null" ? *this : set(key, JsonValue(raw));
  }
  JsonObjectBuilder& add(std::string_view key, JsonValue value) { return add(key, value.raw()); }

  size_t bytes() const { return text_.size() + 1; }
  void append_to(std::string& out) const { out.append(text_) += '}'; }
  std::string take() { return std::move(text_ += '}'); }

 private:
  std::string text_ = "{";
  size_t gap_ = 0;
};

class JsonArrayBuilder {
 public:
  template <class Value>
  JsonArrayBuilder& push(const Value& value) {
    append_json(size_++ > 0 ? text_ += ',' : text_, value);
    return *this;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  void append_to(std::string& out) const { out.append(text_) += ']'; }
  std::string take() { return std::move(text_ += ']'); }

 private:
  std::string text_ = "[";
  size_t size_ = 0;
};

// An array of texts that are JSON already. Empty, which add() leaves out, if there are none.
template <class Texts>
std::string json_array(const Texts& items) {
  JsonArrayBuilder array;
  for (const auto& item : items) array.push(JsonValue(item));
  return items.empty() ? "" : array.take();
}

}  // namespace warmroute
