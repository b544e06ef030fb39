#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/base/result.h"

namespace warmroute {

// A value of a YAML or JSON file.
struct DocumentNode {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  size_t line = 1;  // of its key, if it has one
  std::string key;  // if it is in a map
  std::string text;
  std::vector<DocumentNode> children;
};

struct DocumentError {
  size_t line;
  std::string cause;
};

template <class T = void>
using Read = Result<T, DocumentError>;

inline auto mistake(const DocumentNode& node, std::string cause) {
  return fail(DocumentError{node.line, std::move(cause)});
}

// `either` is JSON if the text opens as JSON does, with a brace or a comment.
enum class FileFormat { yaml, json, either };

// Reads a file's bytes, which are UTF-8 or UTF-16. Outside quotes, a no-break space is a space.
// JSON may have comments and trailing commas.
Result<DocumentNode, DocumentError> parse_document(std::string_view bytes, FileFormat format);

// A value without the spaces around it, no-break spaces included.
std::string_view trim_value(std::string_view text);
// The trimmed items of a list. Blank text has no items.
std::vector<std::string_view> split_value(std::string_view text, char separator);

}  // namespace warmroute
