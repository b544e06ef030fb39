#include "lib/json/json_view.h"

#include <simdjson.h>

#include "lib/base/text.h"
#include "lib/json/json_skip.h"

namespace warmroute {
namespace {

bool starts_with_surrogate(std::string_view text) {
  return text.size() >= 3 && text[0] == '\xed' && (text[1] & 0xe0) == 0xa0 &&
         (text[2] & 0xc0) == 0x80;
}

// Python decodes a body with "surrogatepass".
bool is_utf8_or_surrogates(std::string_view text) {
  if (simdjson::validate_utf8(text)) return true;
  while (!text.empty()) {
    const size_t length = starts_with_surrogate(text) ? 3 : utf8_character_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

bool take(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

bool take_digits(std::string_view& text) {
  const size_t size = text.size();
  while (!text.empty() && text.front() >= '0' && text.front() <= '9') text.remove_prefix(1);
  return text.size() < size;
}

bool is_number(std::string_view text) {
  take(text, '-');
  if (text == "Infinity") return true;
  if (!take(text, '0') && !take_digits(text)) return false;
  if (take(text, '.') && !take_digits(text)) return false;
  if (take(text, 'e') || take(text, 'E')) {
    if (!take(text, '+')) take(text, '-');
    if (!take_digits(text)) return false;
  }
  return text.empty();
}

// Cuts a value and the space around it off the text. Missing if it is malformed.
JsonValue take_value(std::string_view& text, uint64_t* depth_bound = nullptr) {
  text = skip_json_space(text);
  const JsonValue value(take_json_value(text, depth_bound));
  text = skip_json_space(text);
  const bool well_formed = value.is_string() || value.is_array() || value.is_object() ||
                           value.boolean().has_value() || value.is_null() || value.raw() == "NaN" ||
                           is_number(value.raw());
  return well_formed ? value : JsonValue();
}

}  // namespace

Result<JsonView, JsonFault> JsonView::parse(std::string_view text) {
  if (!is_utf8_or_surrogates(text)) return fail(JsonFault::invalid);
  text = without_byte_order_mark(text);
  text = skip_json_space(text);
  const char* start = text.data();
  if (!take(text, '{')) {
    return fail(take_value(text) && text.empty() ? JsonFault::not_an_object : JsonFault::invalid);
  }

  JsonView view;
  view.members_.reserve(16);
  text = skip_json_space(text);
  for (bool more = !text.starts_with('}'); more; more = take(text, ',')) {
    const JsonValue key = take_value(text);
    if (!key.is_string() || !take(text, ':')) return fail(JsonFault::invalid);
    const JsonValue value = take_value(text, &view.value_depth_bound_);
    if (!value) return fail(JsonFault::invalid);
    if (view.members_.size() == kMaxMembers) return fail(JsonFault::too_many_members);
    view.members_.push_back({key, value});
  }
  if (!take(text, '}') || !skip_json_space(text).empty()) return fail(JsonFault::invalid);
  view.root_ = JsonValue({start, text.data()});
  return view;
}

bool JsonView::is_deeper_than(size_t levels) const {
  if (value_depth_bound_ < levels) return false;
  size_t depth = 0;
  for (std::string_view text = root_.raw(); !text.empty();) {
    const char c = text.front();
    if (c == '"' && !take_json_value(text).empty()) continue;
    if ((c == '[' || c == '{') && ++depth > levels) return true;
    if ((c == ']' || c == '}') && depth > 0) --depth;
    // A quote that never closes comes only in a malformed value, which the engine will refuse.
    text.remove_prefix(c == '"' ? text.size() : 1);
  }
  return false;
}

JsonValue JsonView::operator[](std::string_view key) const {
  for (auto member = members_.rbegin(); member != members_.rend(); ++member) {
    if (member->key.equals(key)) return member->value;
  }
  return {};
}

}  // namespace warmroute
