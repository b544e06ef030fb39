#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "lib/config_file/parsers.h"

namespace warmroute::config_file {
namespace {

size_t line_of(const YAML::Mark& mark) { return std::max(mark.line, 0) + 1; }

DocumentError not_yaml(size_t line, const std::string& cause) {
  return {line, "not valid YAML: " + cause};
}

// `<<: *anchor` brings in the keys that the map does not set itself.
DocumentNode with_merged_keys(DocumentNode map) {
  auto is_merge = [](const DocumentNode& member) {
    return member.key == "<<" && member.kind == DocumentNode::Kind::map;
  };
  std::vector<DocumentNode> offered;
  for (const DocumentNode& member : map.children) {
    if (is_merge(member)) std::ranges::copy(member.children, std::back_inserter(offered));
  }
  std::erase_if(map.children, is_merge);
  for (DocumentNode& member : offered) {
    if (std::ranges::count(map.children, member.key, &DocumentNode::key) > 0) continue;
    map.children.push_back(std::move(member));
  }
  return map;
}

struct YamlEvents : YAML::EventHandler {
  using Kind = DocumentNode::Kind;
  using Mark = const YAML::Mark&;
  using Text = const std::string&;
  using Anchor = YAML::anchor_t;
  using Style = YAML::EmitterStyle::value;

  // At a comma outside any list or map, yaml-cpp would read empty documents without end.
  void OnDocumentStart(Mark mark) override {
    if (std::exchange(document_start, mark.pos) != mark.pos) return;
    throw not_yaml(line_of(mark), "no value can start here");
  }
  void OnDocumentEnd() override {}
  void OnNull(Mark mark, Anchor anchor) override { add({Kind::null, line_of(mark)}, anchor); }
  void OnScalar(Mark mark, Text, Anchor anchor, Text value) override {
    add({Kind::scalar, line_of(mark), "", value}, anchor);
  }
  void OnAlias(Mark mark, Anchor anchor) override {
    if (!anchored.contains(anchor)) throw not_yaml(line_of(mark), "this value contains itself");
    count_copy(anchored[anchor], 0);
    tree.add(anchored[anchor]);
  }
  void OnSequenceStart(Mark mark, Text, Anchor id, Style) override { open(Kind::list, mark, id); }
  void OnMapStart(Mark mark, Text, Anchor id, Style) override { open(Kind::map, mark, id); }
  void OnSequenceEnd() override { OnMapEnd(); }
  void OnMapEnd() override {
    add(with_merged_keys(tree.close()), open_anchors.back());
    open_anchors.pop_back();
  }

  void open(Kind kind, Mark mark, Anchor anchor) {
    tree.open(kind, line_of(mark));
    open_anchors.push_back(anchor);
  }

  void add(DocumentNode node, Anchor anchor) {
    if (anchor != YAML::NullAnchor) anchored[anchor] = node;
    tree.add(std::move(node));
  }

  // Aliases could otherwise nest or multiply without end.
  void count_copy(const DocumentNode& node, size_t depth) {
    if (depth > TreeBuilder::kMaxDepth || ++copied_nodes > 200'000) {
      throw not_yaml(node.line, "it is nested too deeply or is too large");
    }
    for (const DocumentNode& child : node.children) count_copy(child, depth + 1);
  }

  TreeBuilder tree;
  std::map<Anchor, DocumentNode> anchored;
  std::vector<Anchor> open_anchors;
  size_t copied_nodes = 0;
  int document_start = -1;
};

}  // namespace

DocumentNode parse_yaml(const std::string& text) try {
  YamlEvents events;
  std::istringstream input(text);
  for (YAML::Parser parser(input); parser.HandleNextDocument(events);) {
  }
  std::vector<DocumentNode> documents = events.tree.close().children;
  std::erase_if(documents, [](const auto& root) { return root.kind == DocumentNode::Kind::null; });
  if (documents.size() > 1) throw not_yaml(documents[1].line, "a second document starts here");
  return documents.empty() ? DocumentNode() : std::move(documents[0]);
} catch (const YAML::Exception& error) {
  throw not_yaml(line_of(error.mark), error.msg);
}

}  // namespace warmroute::config_file
