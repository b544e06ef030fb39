#include <algorithm>
#include <nlohmann/json.hpp>

#include "lib/base/text.h"
#include "lib/config_file/document.h"
#include "lib/json/json_view.h"

// nlohmann-json says what is wrong with a text but keeps no positions. The view keeps positions
// but checks only the top level. So the one judges and the other reads.
namespace warmroute {
namespace {

using Kind = DocumentNode::Kind;

// Counts lines up to positions that only move forward.
class LineCounter {
 public:
  explicit LineCounter(const char* start) : counted_to_(start) {}

  size_t line_at(const char* position) {
    line_ += std::count(std::exchange(counted_to_, position), position, '\n');
    return line_;
  }

 private:
  const char* counted_to_;
  size_t line_ = 1;
};

DocumentNode from_json_value(JsonValue value, int depth, LineCounter& lines) {
  DocumentNode node{.line = lines.line_at(value.raw().data())};
  if (value.is_object() || value.is_array()) {
    node.kind = value.is_object() ? Kind::map : Kind::list;
    if (depth == kMaxDocumentDepth) return node;
    for (JsonValue item : value.elements())
      node.children.push_back(from_json_value(item, depth + 1, lines));
    for (const JsonMember& member : value.members()) {
      size_t line = lines.line_at(member.key.raw().data());
      DocumentNode& child =
          node.children.emplace_back(from_json_value(member.value, depth + 1, lines));
      child.key = *member.key.string();
      child.line = line;
    }
  } else if (!value.is_null()) {
    node.kind = Kind::scalar;
    node.text = value.string().value_or(std::string(value.raw()));
  }
  return node;
}

// The length of the comment that `text` starts with, or 0. An unclosed one is left to the parser.
size_t comment_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  size_t close = text.starts_with("/*") ? text.find("*/", 2) : std::string_view::npos;
  return close == std::string_view::npos ? 0 : close + 2;
}

// Editors allow comments and a comma after the last item. Spaces in their place keep the lines.
std::string without_comments_and_last_commas(std::string text) {
  char* last_token = nullptr;
  for (size_t at = 0; at < text.size(); ++at) {
    for (size_t i = at + comment_length(std::string_view(text).substr(at)); i-- > at;) {
      if (text[i] != '\n') text[i] = ' ';
    }
    char c = text[at];
    if (c == ' ' || c == '\t' || c == '\n') continue;
    if ((c == '}' || c == ']') && last_token != nullptr && *last_token == ',') *last_token = ' ';
    last_token = &text[at];
    if (c != '"') continue;
    for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
  }
  return text;
}

// Without the library's error number and position, nor its echo of the text, which may be secret.
std::string cause_of(std::string_view what) {
  if (size_t dash = what.find(" - "); dash != std::string_view::npos) what.remove_prefix(dash + 3);
  return "not valid JSON: " + std::string(what.substr(0, what.find("; last read")));
}

}  // namespace

Result<DocumentNode, DocumentError> parse_json(const std::string& saved) {
  std::string text = without_comments_and_last_commas(saved);
  LineCounter lines(text.data());
  try {
    std::ignore = nlohmann::json::parse(text);
  } catch (const nlohmann::json::parse_error& error) {
    size_t offset = std::clamp<size_t>(error.byte, 1, text.size() + 1) - 1;
    return fail(DocumentError{lines.line_at(text.data() + offset), cause_of(error.what())});
  } catch (const nlohmann::json::exception& error) {
    return fail(DocumentError{1, cause_of(error.what())});
  }
  return from_json_value(JsonValue(trim(text)), 0, lines);
}

}  // namespace warmroute
