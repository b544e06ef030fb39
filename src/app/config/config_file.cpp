#include "app/config/config_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "app/config/routes_file.h"
#include "lib/base/text.h"
#include "lib/flags/words.h"

namespace warmroute {
namespace {

using Kind = DocumentNode::Kind;
using ValueKind = flags::Value::Kind;

// What a model in the map form of static_models may set for its backends.
struct ModelKey {
  std::string_view key;
  std::string_view option;
};
constexpr ModelKey kModelKeys[] = {{"static_backends", "static-backends"},
                                   {"static_model_type", "static-model-types"},
                                   {"static_model_label", "static-model-labels"},
                                   {"static_kv_events", "static-kv-events"},
                                   {"static_lmcache_instances", "static-lmcache-instances"}};

std::string replaced(std::string text, char from, char to) {
  std::replace(text.begin(), text.end(), from, to);
  return text;
}

// Ends each item with a comma, so that an empty last item still counts.
std::string comma_list(const std::vector<std::string>& items) {
  return items.empty() ? "" : flags::join(items, ",") + ",";
}

class Flattener {
 public:
  Flattener(const flags::Table& table, const std::string& path) : table_(table), path_(path) {}

  Result<ConfigFile> flatten(const DocumentNode& root) {
    if (root.kind != Kind::map && root.kind != Kind::null) {
      return wrong(root, "expected keys with values, such as static_backends");
    }
    for (const DocumentNode& node : root.children) {
      if (Result<> read = read_key(node); !read) return fail(read.error());
    }
    return std::move(file_);
  }

  std::string place(size_t line) const { return fmt::format("{}, line {}", path_, line); }

 private:
  tl::unexpected<std::string> wrong(const DocumentNode& node, std::string_view cause) const {
    return fail(fmt::format("{}: {}", place(node.line), cause));
  }

  Result<> read_key(const DocumentNode& node) {
    const flags::Option* option =
        table_.find(replaced(std::string(trim_value(node.key)), '_', '-'));
    if (option == nullptr) {
      std::vector<std::string> keys;
      for (const flags::Option& known : table_.options()) keys.push_back(key_of(known.name));
      return unknown_key(node, keys);
    }
    if (option->name.starts_with("dynamic-config-")) {
      return wrong(node, node.key + " can only be given as a flag");
    }
    if (node.kind == Kind::null) return {};
    if (node.kind == Kind::map && option->name == "static-models") return read_models(node);
    if (option->name == "routes") {
      const auto json = routes_as_json(node);
      if (!json) return fail(place(json.error().line) + ": " + json.error().cause);
      set(option->name, node, {*json});
      return {};
    }
    Result<std::vector<std::string>> values = values_of(node, *option);
    if (!values) return fail(values.error());
    set(option->name, node, *values);
    return {};
  }

  tl::unexpected<std::string> unknown_key(const DocumentNode& node,
                                          const std::vector<std::string>& keys) const {
    return wrong(node,
                 fmt::format("unknown key '{}'{}", node.key, flags::suggestion(node.key, keys)));
  }

  Result<std::vector<std::string>> values_of(const DocumentNode& node,
                                             const flags::Option& option) const {
    ValueKind kind = option.value.kind;
    bool is_aliases = option.name == "static-aliases";
    if (kind == ValueKind::repeated) return items_of(node, "=");
    if (kind == ValueKind::list) {
      auto items = list_of(node, is_aliases ? ":" : "");
      return items ? Result<std::vector<std::string>>({comma_list(*items)}) : items;
    }
    if (node.kind != Kind::scalar) return wrong(node, node.key + " takes one value");
    return items_of(node);
  }

  // A scalar, a list of them or, given a `pair_separator`, a map.
  Result<std::vector<std::string>> items_of(const DocumentNode& node,
                                            std::string_view pair_separator = "") const {
    if (node.kind == Kind::scalar) {
      if (!is_utf8(node.text)) return wrong(node, "this is not UTF-8: save the file as UTF-8");
      return std::vector{std::string(trim_value(node.text))};
    }
    if (node.kind == Kind::map && pair_separator.empty()) {
      return wrong(node, "expected a value or a list here, not keys with values");
    }
    std::vector<std::string> items;
    for (const DocumentNode& child : node.children) {
      bool is_pair = node.kind == Kind::map;
      if (child.kind == Kind::list || (is_pair && child.kind != Kind::scalar)) {
        return wrong(child, "expected one value here");
      }
      auto inner = items_of(child, pair_separator);
      if (!inner) return inner;
      for (std::string& item : *inner) {
        items.push_back(is_pair ? fmt::format("{}{}{}", child.key, pair_separator, item) : item);
      }
    }
    return items;
  }

  // As items_of, and any text may hold several, on lines of their own or between commas.
  Result<std::vector<std::string>> list_of(const DocumentNode& node,
                                           std::string_view pair_separator = "") const {
    Result<std::vector<std::string>> texts = items_of(node, pair_separator);
    if (!texts) return texts;
    std::vector<std::string> items;
    for (const std::string& text : *texts) {
      if (text.empty() && node.kind == Kind::list) items.emplace_back();
      for (std::string_view line : split_value(text, '\n')) {
        if (line.ends_with(',')) line.remove_suffix(1);
        for (std::string_view item : split_value(line, ',')) items.emplace_back(item);
      }
    }
    return items;
  }

  using Columns = std::array<std::vector<std::string>, std::size(kModelKeys)>;

  // One column per key, each with an item per backend of the model.
  Result<Columns> columns_of(const DocumentNode& model) const {
    Columns columns;
    if (model.kind != Kind::map) {
      return list_of(model).map([](auto urls) { return Columns{std::move(urls)}; });
    }
    std::vector<std::string> keys;
    for (const ModelKey& known : kModelKeys) keys.emplace_back(known.key);
    for (const DocumentNode& member : model.children) {
      std::string key = replaced(member.key, '-', '_');
      const ModelKey* known = std::ranges::find_if(kModelKeys, [&](const ModelKey& candidate) {
        return key == candidate.key || key == key_of(candidate.option);
      });
      if (known == std::end(kModelKeys)) return unknown_key(member, keys);
      auto items = list_of(member);
      if (!items) return fail(items.error());
      columns[known - kModelKeys] = std::move(*items);
    }
    size_t backends = columns[0].size();
    for (size_t i = 1; i < columns.size() && backends > 0; ++i) {
      if (columns[i].size() <= 1) columns[i].resize(backends, flags::join(columns[i], ""));
      if (columns[i].size() == backends) continue;
      return wrong(model, fmt::format("{} has {} items but static_backends has {}", keys[i],
                                      columns[i].size(), backends));
    }
    return columns;
  }

  Result<> read_models(const DocumentNode& models) {
    Columns all;
    std::vector<std::string> names;
    for (const DocumentNode& model : models.children) {
      Result<Columns> columns = columns_of(model);
      if (!columns) return fail(columns.error());
      if (!is_utf8(model.key)) return wrong(model, "this is not UTF-8: save the file as UTF-8");
      if (columns->front().empty()) {
        warn(model, fmt::format("model '{}' has no static_backends and is skipped", model.key));
        continue;
      }
      names.resize(names.size() + columns->front().size(), model.key);
      for (size_t i = 0; i < all.size(); ++i) {
        all[i].insert(all[i].end(), (*columns)[i].begin(), (*columns)[i].end());
        all[i].resize(names.size());
      }
    }
    set("static-models", models, {comma_list(names)});
    for (size_t i = 0; i < all.size(); ++i) {
      if (std::ranges::all_of(all[i], &std::string::empty)) continue;
      set(std::string(kModelKeys[i].option), models, {comma_list(all[i])});
    }
    return {};
  }

  void set(const std::string& name, const DocumentNode& node,
           const std::vector<std::string>& values) {
    auto is_earlier = [&](const flags::Assignment& earlier) { return earlier.name == name; };
    if (std::erase_if(file_.assignments, is_earlier) > 0) {
      warn(node, key_of(name) + " is set twice, and this one counts");
    }
    for (const std::string& value : values) {
      file_.assignments.push_back({name, value, place(node.line) + ": " + key_of(name)});
    }
  }

  void warn(const DocumentNode& node, std::string_view message) {
    file_.warnings.push_back(wrong(node, message).value());
  }

  const flags::Table& table_;
  const std::string& path_;
  ConfigFile file_;
};

}  // namespace

std::string key_of(std::string_view option_name) {
  return replaced(std::string(option_name), '-', '_');
}

Result<ConfigFile> parse_config_file(const flags::Table& table, const std::string& path,
                                     FileFormat format, std::string_view bytes) {
  auto root = parse_document(bytes, format);
  Flattener flattener(table, path);
  if (!root) return fail(flattener.place(root.error().line) + ": " + root.error().cause);
  return flattener.flatten(*root);
}

}  // namespace warmroute
