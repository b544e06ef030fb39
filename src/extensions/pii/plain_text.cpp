#include "extensions/pii/plain_text.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "lib/base/text.h"
#include "lib/json/json_view.h"

namespace warmroute::pii {
namespace {

// The body, a tool's result within it, and a document within that.
constexpr int kEscapeLevels = 3;
constexpr char kInvisible = '\0';

std::optional<char> ascii_for(uint32_t code) {
  if (code >= 0xff01 && code <= 0xff5e) return static_cast<char>(code - 0xfee0);
  if (code == 0xa0 || (code >= 0x2000 && code <= 0x200a) || code == 0x202f || code == 0x3000) {
    return ' ';
  }
  if ((code >= 0x2010 && code <= 0x2013) || code == 0x2212) return '-';
  if (code == 0xad || (code >= 0x200b && code <= 0x200f) || (code >= 0x202a && code <= 0x202e) ||
      (code >= 0x2060 && code <= 0x2069) || code == 0xfeff) {
    return kInvisible;
  }
  return std::nullopt;
}

struct Folded {
  size_t size = 1;
  std::optional<char> ascii;  // none if it stays as it is
};

// Only what URLs encode. The digits in "5%415-555-2671" are no letter's code.
Folded fold_percent(std::string_view text) {
  constexpr std::string_view kEncoded = "\t\n\r \"#&'()+,/:;<=>?@[]{|}";
  if (text.size() < 3 || hex_value(text[1]) < 0 || hex_value(text[2]) < 0) return {};
  const auto meant = static_cast<char>(hex_value(text[1]) * 16 + hex_value(text[2]));
  return kEncoded.find(meant) == kEncoded.npos ? Folded() : Folded{3, meant};
}

// A terminal's colours, as in a tool's output, end in a letter that would join the next word.
Folded fold_colour(std::string_view text) {
  const size_t end = text.find_first_not_of("0123456789;", 2);
  const bool is_colour =
      text.starts_with("\x1b[") && end != text.npos && (text[end] == 'm' || text[end] == 'K');
  return is_colour ? Folded{end + 1, kInvisible} : Folded();
}

Folded fold_first(std::string_view text) {
  if (text[0] == '%') return fold_percent(text);
  if (text[0] == '\x1b') return fold_colour(text);
  // Unescaping leaves this for the backslash in Markdown's jo\@example\.com.
  constexpr std::string_view kBadEscape = "\ufffd";
  if (text.starts_with(kBadEscape) && text.substr(kBadEscape.size(), 1).find_first_of("@.-") == 0)
    return {kBadEscape.size(), kInvisible};
  const size_t size = utf8_character_length(text);
  if (size < 2) return {};
  uint32_t code = static_cast<uint8_t>(text[0]) & (0x7f >> size);
  for (char c : text.substr(1, size - 1)) code = code << 6 | (c & 0x3f);
  return {size, ascii_for(code)};
}

void append_folded(std::string& out, std::string_view text) {
  size_t copied = 0;
  for (size_t at = 0; at < text.size();) {
    if (static_cast<uint8_t>(text[at]) < 0x80 && text[at] != '%' && text[at] != '\x1b') {
      ++at;
      continue;
    }
    const Folded folded = fold_first(text.substr(at));
    if (folded.ascii) {
      out += text.substr(copied, at - copied);
      if (*folded.ascii != kInvisible) out += *folded.ascii;
      copied = at + folded.size;
    }
    at += folded.size;
  }
  out += text.substr(copied);
}

}  // namespace

void append_plain_text(std::string& out, std::string_view written) {
  std::string quoted;
  std::string unescaped;
  for (int level = 0; level < kEscapeLevels && written.find('\\') != written.npos; ++level) {
    quoted.assign("\"").append(written).append("\"");
    unescaped.clear();
    JsonValue(quoted).append_string_to(unescaped);
    written = unescaped;
  }
  append_folded(out, written);
}

size_t whole_prefix_size(std::string_view written, size_t most) {
  if (written.size() <= most) return written.size();
  constexpr size_t kLongestEscape = 6;
  const size_t earliest = most - std::min(most, kLongestEscape);
  size_t size = most;
  const size_t escape = written.substr(earliest, most - earliest).find_last_of("\\%");
  if (escape != written.npos) {
    size = earliest + escape;
    while (size > 0 && written[size - 1] == '\\') --size;
  }
  while (size > earliest && continues_character(written[size])) --size;
  return size == 0 ? most : size;
}

}  // namespace warmroute::pii
