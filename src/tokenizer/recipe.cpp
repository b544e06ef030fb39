#include "tokenizer/recipe.h"

#include <algorithm>

#include "fleet/aliases.h"

namespace warmroute {
namespace {

// A setting may name the model, an alias of it or an adapter's base.
std::string setting_for(const ServedModel& model, const Snapshot& fleet,
                        const std::map<std::string, std::string>& by_name) {
  for (const std::string& name : {model.name, model.parent}) {
    if (auto own = by_name.find(name); own != by_name.end()) return own->second;
    for (const auto& [other, value] : by_name) {
      if (resolve_alias(fleet, other) == name) return value;
    }
  }
  return "";
}

}  // namespace

TokenizerRecipe recipe_for(const ServedModel& model, const Snapshot& fleet,
                           const TokenizerSettings& settings) {
  std::string given = setting_for(model, fleet, settings.sources);
  if (given == "engine") return {};

  ServedModel base{.name = model.name, .root = model.root};
  if (!model.parent.empty()) {
    const FleetModel* parent = fleet.find_model(model.parent);
    base = {.name = model.parent, .root = parent != nullptr ? parent->model.root : ""};
  }
  // A root is often a path that only the engine has, while the name is the model's Hub id.
  bool name_may_help =
      base.root.empty() || (base.root.starts_with('/') && base.name.find('/') != std::string::npos);

  TokenizerRecipe recipe{.template_file = setting_for(model, fleet, settings.chat_templates)};
  for (const std::string& source : {given, base.root, name_may_help ? base.name : ""}) {
    if (!source.empty() && std::ranges::count(recipe.sources, source) == 0)
      recipe.sources.push_back(source);
  }
  return recipe;
}

}  // namespace warmroute
