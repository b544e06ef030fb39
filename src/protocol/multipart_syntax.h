#pragma once

#include "protocol/multipart.h"

// What the readers of whole and of streamed forms share.
namespace warmroute::multipart {

inline constexpr size_t kMaxPartHeadBytes = 16384;
inline constexpr std::string_view kLineEnd = "\r\n";
inline constexpr size_t kNowhere = std::string_view::npos;

// What stands between the parts, from its line end on. Nothing unless the type is a form's.
std::optional<std::string> delimiter_of(std::string_view content_type);

// The next delimiter that ends its line or the form. Anything else is content that resembles one.
size_t find_delimiter(std::string_view text, std::string_view delimiter);

// `text` starts with the line end of the delimiter before it.
std::optional<FormPart> parse_part(std::string_view text);

// The first delimiter needs no line end before it.
inline std::string_view opening_of(std::string_view delimiter) {
  return delimiter.substr(kLineEnd.size());
}

}  // namespace warmroute::multipart
