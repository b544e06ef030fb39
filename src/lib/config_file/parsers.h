#pragma once

#include <optional>
#include <utility>

#include "lib/config_file/document.h"

// These take UTF-8 with LF line ends, and throw DocumentError.
namespace warmroute::config_file {

DocumentNode parse_yaml(const std::string& text);
DocumentNode parse_json(const std::string& text);

// Makes a tree from a parser's events.
class TreeBuilder {
 public:
  // Far more than any config needs. Lists and maps below this depth become null.
  static constexpr size_t kMaxDepth = 16;

  void open(DocumentNode::Kind kind, size_t line) {
    if (depth_++ < kMaxDepth) open_.push_back({{kind, line}});
  }

  // The innermost list or map, for add().
  DocumentNode close() {
    if (depth_-- > kMaxDepth) return {};
    DocumentNode node = std::move(open_.back().node);
    open_.pop_back();
    return node;
  }

  // In a map, keys and values alternate.
  void add(DocumentNode node) {
    if (depth_ > kMaxDepth) return;
    auto& [parent, key] = open_.back();
    if (parent.kind == DocumentNode::Kind::map) {
      if (!key) return void(key = std::move(node));
      node.key = std::move(key->text);
      node.line = std::exchange(key, std::nullopt)->line;
    }
    parent.children.push_back(std::move(node));
  }

 private:
  struct Open {
    DocumentNode node;
    std::optional<DocumentNode> key;  // whose value comes next
  };
  size_t depth_ = 1;
  std::vector<Open> open_ = std::vector<Open>(1);  // the first holds the documents
};

}  // namespace warmroute::config_file
