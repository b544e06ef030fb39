#include "lib/base/text.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace warmroute {
namespace {

template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number value{};
  const char* first = text.data();
  const char* last = first + text.size();
  auto [end, error] = std::from_chars(first, last, value);
  if (error != std::errc() || end != last) return std::nullopt;
  return value;
}

void append_escaped(std::string& out, char c) {
  constexpr std::string_view kWithLetter = "\"\\\n\r\t";
  out += '\\';
  if (const size_t at = kWithLetter.find(c); at != std::string_view::npos) {
    out += "\"\\nrt"[at];
  } else {
    out += {'u', '0', '0', "01"[c >> 4], "0123456789abcdef"[c & 15]};
  }
}

}  // namespace

// Not inline, since a copy at each of a request's header lookups would crowd the instruction cache.
bool detail::equal_ignoring_case(const char* a, const char* b, size_t size) {
  return std::equal(a, a + size, b,
                    [](char x, char y) { return x == y || to_lower(x) == to_lower(y); });
}

std::string_view trim(std::string_view text) {
  auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> items;
  if (trim(text).empty()) return items;
  for (;;) {
    size_t end = text.find(separator);
    items.push_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return items;
    text.remove_prefix(end + 1);
  }
}

std::optional<int64_t> parse_integer(std::string_view text) { return parse_number<int64_t>(text); }

std::optional<double> parse_real(std::string_view text) {
  auto value = parse_number<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

size_t utf8_character_length(std::string_view text) {
  if (text.empty()) return 0;
  auto byte = [&](size_t i) { return static_cast<unsigned char>(text[i]); };
  unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  unsigned lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  unsigned highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (byte(1) < lowest || byte(1) > highest) return 0;
  for (size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
  }
  return length;
}

bool is_utf8(std::string_view text) {
  while (size_t length = utf8_character_length(text)) text.remove_prefix(length);
  return text.empty();
}

std::string_view utf8_prefix(std::string_view text, size_t max_bytes, std::string& storage) {
  const std::string_view start = text.substr(0, max_bytes);
  unsigned char bits = 0;
  for (unsigned char c : start) bits |= c;
  if (bits < 0x80) return start;
  storage.clear();
  while (!text.empty()) {
    const size_t length = utf8_character_length(text);
    const std::string_view character = length > 0 ? text.substr(0, length) : "\uFFFD";
    if (storage.size() + character.size() > max_bytes) break;
    storage += character;
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return storage;
}

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  size_t copied = 0;
  for (size_t at = 0; at < text.size();) {
    auto c = static_cast<unsigned char>(text[at]);
    size_t plain = c >= 0x80 ? utf8_character_length(text.substr(at))
                             : static_cast<size_t>(c >= 0x20 && c != '"' && c != '\\');
    if (plain > 0) {
      at += plain;
      continue;
    }
    out += text.substr(copied, at - copied);
    if (c >= 0x80) {
      out += "\xef\xbf\xbd";
    } else {
      append_escaped(out, text[at]);
    }
    copied = ++at;
  }
  out += text.substr(copied);
  out += '"';
}

std::string json_string(std::string_view text) {
  std::string out;
  append_json_string(out, text);
  return out;
}

}  // namespace warmroute
