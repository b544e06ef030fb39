#include "lib/config_file/document.h"

namespace warmroute {
namespace {

void append_utf8(std::string& out, char32_t point) {
  int tail = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  constexpr unsigned kLeads[] = {0, 0xc0, 0xe0, 0xf0};
  out += static_cast<char>(kLeads[tail] | point >> (6 * tail));
  while (tail-- > 0) out += static_cast<char>(0x80 | (point >> (6 * tail) & 0x3f));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  auto unit_at = [&](size_t at) -> char32_t {
    auto first = static_cast<unsigned char>(bytes[at]);
    auto second = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t point = unit_at(at);
    if (point >> 10 == 0xd800 >> 10 && at + 3 < bytes.size()) {
      at += 2;
      point = 0x10000 + ((point & 0x3ff) << 10 | (unit_at(at) & 0x3ff));
    }
    append_utf8(text, point);
  }
  return text;
}

// Without a byte order mark, the zero half of the first character gives UTF-16 away.
std::string as_utf8(std::string_view bytes) {
  if (bytes.size() < 2) return std::string(bytes);
  if (bytes.starts_with("\xfe\xff") || bytes[0] == '\0') return from_utf16(bytes, true);
  if (bytes.starts_with("\xff\xfe") || bytes[1] == '\0') return from_utf16(bytes, false);
  return std::string(bytes);
}

}  // namespace

std::string plain_text(std::string_view bytes) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  // It comes with text that was copied from a web page, and cannot be told from a space by eye.
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  std::string utf8 = as_utf8(bytes);
  std::string text;
  for (std::string_view rest = utf8; !rest.empty();) {
    size_t taken = 1;
    if (rest.starts_with(kByteOrderMark)) {
      taken = kByteOrderMark.size();
    } else if (rest.starts_with(kNoBreakSpace)) {
      taken = kNoBreakSpace.size();
      text += ' ';
    } else if (!rest.starts_with("\r\n")) {
      text += rest[0] == '\r' ? '\n' : rest[0];
    }
    rest.remove_prefix(taken);
  }
  return text;
}

}  // namespace warmroute
