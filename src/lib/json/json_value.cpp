#include <charconv>

#include "lib/base/text.h"
#include "lib/json/json_skip.h"
#include "lib/json/json_view.h"

namespace warmroute {
namespace {

constexpr uint32_t kReplacementCharacter = 0xfffd;

// Cuts "\uXXXX" off the text.
std::optional<uint32_t> take_code_unit(std::string_view& text) {
  if (text.size() < 6 || !text.starts_with("\\u")) return std::nullopt;
  uint32_t unit = 0;
  for (char c : text.substr(2, 4)) {
    const int digit = hex_value(c);
    if (digit < 0) return std::nullopt;
    unit = unit * 16 + digit;
  }
  text.remove_prefix(6);
  return unit;
}

// Cuts an escape off the text, and returns the character that it stands for.
uint32_t take_escape(std::string_view& text) {
  if (const auto unit = take_code_unit(text)) {
    if (*unit < 0xd800 || *unit > 0xdfff) return *unit;
    std::string_view rest = text;
    const uint32_t low = take_code_unit(rest).value_or(0);
    if (*unit > 0xdbff || low < 0xdc00 || low > 0xdfff) return kReplacementCharacter;
    text = rest;
    return 0x10000 + ((*unit - 0xd800) << 10) + (low - 0xdc00);
  }
  text.remove_prefix(1);
  constexpr std::string_view kLetters = "n\"\\t/rbf";
  constexpr std::string_view kMeanings = "\n\"\\\t/\r\b\f";
  for (size_t i = 0; i < kLetters.size(); ++i) {
    if (!text.starts_with(kLetters[i])) continue;
    text.remove_prefix(1);
    return kMeanings[i];
  }
  return kReplacementCharacter;
}

// Returns the position after what it wrote.
char* write_utf8(char* out, uint32_t code) {
  const int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr uint8_t kLeads[] = {0, 0xc0, 0xe0, 0xf0};
  *out++ = static_cast<char>(kLeads[trailing] | code >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) *out++ = static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
  return out;
}

// Cuts one of up to two separators, and the space around it, off the text.
bool take_separator(std::string_view& text, std::string_view separators) {
  text = skip_json_space(text);
  if (text.empty() || (text[0] != separators.front() && text[0] != separators.back())) return false;
  text = skip_json_space(text.substr(1));
  return true;
}

}  // namespace

JsonType JsonValue::type() const {
  if (raw_.empty()) return JsonType::missing;
  switch (raw_.front()) {
    case '"':
      return JsonType::string;
    case '[':
      return JsonType::array;
    case '{':
      return JsonType::object;
    case 'n':
      return JsonType::null;
    case 't':
    case 'f':
      return JsonType::boolean;
    default:
      return JsonType::number;
  }
}

std::optional<bool> JsonValue::boolean() const {
  if (raw_ != "true" && raw_ != "false") return std::nullopt;
  return raw_ == "true";
}

std::optional<int64_t> JsonValue::integer() const { return parse_integer(raw_); }

std::optional<double> JsonValue::number() const {
  if (type() != JsonType::number) return std::nullopt;
  double value = 0;
  const char* end = raw_.data() + raw_.size();
  const auto [stop, error] = std::from_chars(raw_.data(), end, value);
  if (stop != end || error != std::errc()) return std::nullopt;
  return value;
}

std::optional<std::string> JsonValue::string() const {
  if (!is_string()) return std::nullopt;
  std::string text;
  append_string_to(text);
  return text;
}

void JsonValue::append_string_to(std::string& out) const {
  for (std::string_view rest = escaped(); !rest.empty();) {
    if (rest.front() == '\\') {
      char character[4];
      out.append(character, write_utf8(character, take_escape(rest)) - character);
    } else {
      const std::string_view plain = rest.substr(0, rest.find('\\'));
      out += plain;
      rest.remove_prefix(plain.size());
    }
  }
}

bool JsonValue::unescapes_to(std::string_view text) const {
  for (std::string_view rest = escaped(); !rest.empty();) {
    if (rest.front() == '\\') {
      char buffer[4];
      const std::string_view character(buffer, write_utf8(buffer, take_escape(rest)));
      if (!text.starts_with(character)) return false;
      text.remove_prefix(character.size());
    } else {
      if (!text.starts_with(rest.front())) return false;
      text.remove_prefix(1);
      rest.remove_prefix(1);
    }
  }
  return text.empty();
}

JsonItems<JsonMember> JsonValue::members() const {
  return JsonItems<JsonMember>(is_object() ? raw_ : std::string_view());
}

JsonItems<JsonValue> JsonValue::elements() const {
  return JsonItems<JsonValue>(is_array() ? raw_ : std::string_view());
}

JsonValue JsonValue::operator[](std::string_view key) const {
  JsonValue found;
  for (const JsonMember& member : members()) {
    if (member.key.equals(key)) found = member.value;
  }
  return found;
}

template <>
JsonItems<JsonMember>::Iterator& JsonItems<JsonMember>::Iterator::operator++() {
  item_ = {};
  if (take_separator(rest_, "{,")) item_.key = JsonValue(take_json_value(rest_));
  if (item_.key.is_string() && take_separator(rest_, ":")) {
    item_.value = JsonValue(take_json_value(rest_));
  }
  done_ = !item_.value;
  return *this;
}

template <>
JsonItems<JsonValue>::Iterator& JsonItems<JsonValue>::Iterator::operator++() {
  item_ = take_separator(rest_, "[,") ? JsonValue(take_json_value(rest_)) : JsonValue();
  done_ = !item_;
  return *this;
}

}  // namespace warmroute
