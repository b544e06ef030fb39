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

// Far more than any config needs. YAML's anchors could otherwise nest or multiply without end.
inline constexpr int kMaxDocumentDepth = 8;

// UTF-8 with LF line ends, from UTF-8 or UTF-16, with or without a byte order mark.
std::string plain_text(std::string_view bytes);

// These take plain text.
Result<DocumentNode, DocumentError> parse_yaml(const std::string& text);
Result<DocumentNode, DocumentError> parse_json(const std::string& saved);

}  // namespace warmroute
