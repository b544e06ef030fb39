#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warmroute {

constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }

namespace detail {
bool equal_ignoring_case(const char* a, const char* b, size_t size);
}

inline bool equals_ignoring_case(std::string_view a, std::string_view b) {
  return a.size() == b.size() && detail::equal_ignoring_case(a.data(), b.data(), a.size());
}

inline bool starts_with_ignoring_case(std::string_view text, std::string_view prefix) {
  return equals_ignoring_case(text.substr(0, prefix.size()), prefix);
}

// The value of a hexadecimal digit, or -1.
constexpr int hex_value(char c) {
  if (c >= '0' && c <= '9') return c - '0';
  c = to_lower(c);
  return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

std::string_view trim(std::string_view text);

constexpr std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  while (text.starts_with(kMark)) text.remove_prefix(kMark.size());
  return text;
}

// The trimmed items of a list. Blank text has no items.
std::vector<std::string_view> split(std::string_view text, char separator);

// These accept only text that is a number and nothing else.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

// The length of the well-formed UTF-8 character that `text` starts with, or 0.
size_t utf8_character_length(std::string_view text);
bool is_utf8(std::string_view text);
// The start of a text that may be a client's, as valid UTF-8. It may point into `storage`.
std::string_view utf8_prefix(std::string_view text, size_t max_bytes, std::string& storage);

// Appends `text` as a quoted JSON string. Bytes that are not UTF-8 become U+FFFD.
void append_json_string(std::string& out, std::string_view text);
std::string json_string(std::string_view text);

}  // namespace warmroute
