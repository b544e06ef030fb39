#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "lib/config_file/document.h"

namespace warmroute {
namespace {

using Kind = DocumentNode::Kind;

constexpr size_t kMaxNodes = 200'000;

size_t line_of(const YAML::Mark& mark) { return std::max(mark.line, 0) + 1; }

// At a comma outside any list or map, yaml-cpp reads empty documents until memory runs out.
void refuse_stray_token(const std::string& text) {
  struct Progress : YAML::EventHandler {
    using Mark = const YAML::Mark&;
    using Text = const std::string&;
    void OnDocumentStart(Mark mark) override {
      if (std::exchange(position, mark.pos) == mark.pos) {
        throw YAML::Exception(mark, "no value can start here");
      }
    }
    void OnDocumentEnd() override {}
    void OnNull(Mark, YAML::anchor_t) override {}
    void OnAlias(Mark, YAML::anchor_t) override {}
    void OnScalar(Mark, Text, YAML::anchor_t, Text) override {}
    void OnSequenceStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
    void OnSequenceEnd() override {}
    void OnMapStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
    void OnMapEnd() override {}
    int position = -1;
  } progress;
  std::istringstream input(text);
  for (YAML::Parser parser(input); parser.HandleNextDocument(progress);) {
  }
}

// `<<: *anchor` brings in the keys that the map does not set itself.
void apply_merge_keys(std::vector<DocumentNode>& members) {
  for (size_t i = 0; i < members.size();) {
    if (members[i].key != "<<" || members[i].kind != Kind::map) {
      ++i;
      continue;
    }
    DocumentNode merged = std::move(members[i]);
    members.erase(members.begin() + static_cast<ptrdiff_t>(i));
    for (DocumentNode& member : merged.children) {
      if (std::ranges::count(members, member.key, &DocumentNode::key) > 0) continue;
      members.push_back(std::move(member));
    }
  }
}

DocumentNode from_yaml(const YAML::Node& source, int depth, size_t& nodes) {
  if (depth > kMaxDocumentDepth || ++nodes > kMaxNodes) {
    throw YAML::Exception(source.Mark(), "it is nested too deeply or is too large");
  }
  DocumentNode node{.line = line_of(source.Mark())};
  if (source.IsScalar()) {
    node.kind = Kind::scalar;
    node.text = source.Scalar();
  } else if (source.IsSequence()) {
    node.kind = Kind::list;
    for (const auto& item : source) node.children.push_back(from_yaml(item, depth + 1, nodes));
  } else if (source.IsMap()) {
    node.kind = Kind::map;
    for (const auto& member : source) {
      DocumentNode& child = node.children.emplace_back(from_yaml(member.second, depth + 1, nodes));
      child.key = member.first.Scalar();
      child.line = line_of(member.first.Mark());
    }
    apply_merge_keys(node.children);
  }
  return node;
}

}  // namespace

Result<DocumentNode, DocumentError> parse_yaml(const std::string& text) {
  try {
    refuse_stray_token(text);
    DocumentNode root;
    size_t nodes = 0;
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (document.IsNull()) continue;
      if (nodes > 0) throw YAML::Exception(document.Mark(), "a second document starts here");
      root = from_yaml(document, 0, nodes);
    }
    return root;
  } catch (const YAML::Exception& error) {
    return fail(DocumentError{line_of(error.mark), "not valid YAML: " + error.msg});
  }
}

}  // namespace warmroute
