#include "lib/config_file/document.h"

#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/ostreamwrapper.h>
#include <re2/re2.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "lib/base/text.h"
#include "lib/config_file/parsers.h"

namespace warmroute {
namespace {

// Text that was copied from a web page has these in place of spaces.
constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

// RapidJSON's stream tells the Unicode encodings apart, with or without a byte order mark. UTF-8
// is not validated here, because a comment may be in any encoding.
std::string as_utf8(std::string_view bytes) {
  using namespace rapidjson;
  MemoryStream file(bytes.data(), bytes.size());
  AutoUTFInputStream<unsigned, MemoryStream> input(file);
  if (input.GetType() == kUTF8) return std::string(bytes);
  std::ostringstream utf8;
  OStreamWrapper decoded(utf8);
  bool is_valid = true;
  while (is_valid && input.Peek() != 0) {
    is_valid = Transcoder<AutoUTF<unsigned>, UTF8<>>::Transcode(input, decoded);
  }
  std::string text = utf8.str();
  if (is_valid && file.Tell() == bytes.size()) return text;
  throw DocumentError{std::ranges::count(text, '\n') + size_t{1}, "this is not valid UTF-16"};
}

// Latin-1 lets a pattern match bytes, even in a comment that is not UTF-8.
void replace_bytes(std::string& text, const std::string& pattern, const char* replacement) {
  RE2::GlobalReplace(&text, RE2(pattern, RE2::Latin1), replacement);
}

// nlohmann-json skips comments itself, but refuses these two.
std::string without_no_break_spaces_and_trailing_commas(std::string json) {
  const std::string comment = R"(//.*(?:\n|$)|/\*(?:[^*]|\*+[^*/])*\*+/)";
  const std::string kept = R"(("(?:[^"\\]|\\.)*"|)" + comment + ")";
  replace_bytes(json, kept + R"(|\xc2\xa0)", R"(\1 )");
  replace_bytes(json, kept + R"(|,((?:\s|)" + comment + R"()*[\]}]))", R"(\1\2)");
  return json;
}

// Quoted values keep their no-break spaces, except in the indentation of further lines.
std::string with_plain_spaces(const std::string& yaml) {
  // A quoted value, a comment, a word (whose quote, as in "it's", opens nothing) or another byte.
  const RE2 token(R"(("(?:[^"\\]|\\\C)*"|'(?:[^']|'')*')|#.*|\xc2\xa0|[^\s\xc2,:[{]+|\C)",
                  RE2::Latin1);
  std::string text;
  bool is_indentation = false;
  for (re2::StringPiece rest(yaml), quoted; !rest.empty();) {
    const char* next = rest.data();
    RE2::Consume(&rest, token, &quoted);
    for (; next != rest.data(); ++next) {
      text += *next;
      if (text.ends_with(kNoBreakSpace) && (quoted.empty() || is_indentation)) {
        text.replace(text.size() - kNoBreakSpace.size(), kNoBreakSpace.size(), " ");
      }
      is_indentation = *next == '\n' || (is_indentation && std::strchr(" \t\xc2", text.back()));
    }
  }
  return text;
}

}  // namespace

Result<DocumentNode, DocumentError> parse_document(std::string_view bytes, FileFormat format) try {
  std::string text = as_utf8(bytes);
  replace_bytes(text, R"(\xef\xbb\xbf)", "");  // joined files have byte order marks in the middle
  replace_bytes(text, R"(\r\n?)", "\n");
  if (format == FileFormat::json ||
      (format == FileFormat::either && trim_value(text).find_first_of("{/") == 0)) {
    return config_file::parse_json(without_no_break_spaces_and_trailing_commas(std::move(text)));
  }
  return config_file::parse_yaml(with_plain_spaces(text));
} catch (const DocumentError& error) {
  return fail(error);
}

std::string_view trim_value(std::string_view text) {
  while ((text = trim(text)).starts_with(kNoBreakSpace)) text.remove_prefix(kNoBreakSpace.size());
  while ((text = trim(text)).ends_with(kNoBreakSpace)) text.remove_suffix(kNoBreakSpace.size());
  return text;
}

std::vector<std::string_view> split_value(std::string_view text, char separator) {
  std::vector<std::string_view> items = split(trim_value(text), separator);
  std::ranges::transform(items, items.begin(), trim_value);
  return items;
}

}  // namespace warmroute
