#pragma once

#include <string>
#include <string_view>

#include "lib/json/json_view.h"

namespace warmroute {

// Builds an object from values that are JSON already, so a client's text is never unescaped.
class JsonObjectBuilder {
 public:
  // Leaves out a value that is missing or null. `key` goes between the quotes as it is.
  JsonObjectBuilder& add(std::string_view key, std::string_view raw) {
    if (raw.empty() || raw == "null") return *this;
    text_.append(text_.size() > 1 ? ",\"" : "\"").append(key).append("\":").append(raw);
    return *this;
  }
  JsonObjectBuilder& add(std::string_view key, JsonValue value) { return add(key, value.raw()); }
  JsonObjectBuilder& add_flag(std::string_view key, bool flag) {
    return add(key, flag ? "true" : "false");
  }

  std::string take() { return std::move(text_ += '}'); }

 private:
  std::string text_ = "{";
};

template <class Texts>
std::string json_join(const Texts& texts, std::string_view opening, std::string_view separator,
                      std::string_view closing) {
  std::string out(opening);
  for (const auto& text : texts) {
    if (&text != texts.data()) out += separator;
    out += text;
  }
  return out += closing;
}

template <class Texts>
std::string json_list(const Texts& items) {
  return json_join(items, "[", ",", "]");
}

// Empty, which add() leaves out, if there are no items.
template <class Texts>
std::string json_array(const Texts& items) {
  return items.empty() ? "" : json_list(items);
}

// One string from texts that are escaped already, as is the separator.
template <class Texts>
std::string json_joined_string(const Texts& escaped, std::string_view separator = "") {
  return json_join(escaped, "\"", separator, "\"");
}

}  // namespace warmroute
