#include "discovery/static/static_list.h"

#include <algorithm>
#include <span>

#include "engines/dialect.h"
#include "lib/base/text.h"
#include "lib/config_file/document.h"

namespace warmroute {
namespace {

std::string item(const std::vector<std::string>& list, size_t index) {
  return index < list.size() ? list[index] : "";
}

const ServedModel* find_model(std::span<const ServedModel> models, std::string_view name) {
  auto found = std::ranges::find(models, name, &ServedModel::name);
  return found == models.end() ? nullptr : &*found;
}

// vLLM gives its first served name as an adapter's parent, whichever name was configured.
const ServedModel* base_of(const ServedModel& adapter, std::span<const ServedModel> configured,
                           std::span<const ServedModel> reported) {
  if (const ServedModel* named = find_model(configured, adapter.parent)) return named;
  const ServedModel* parent = find_model(reported, adapter.parent);
  if (parent == nullptr || parent->root.empty()) return nullptr;
  auto same_weights = std::ranges::find(configured, parent->root, &ServedModel::root);
  return same_weights == configured.end() ? nullptr : &*same_weights;
}

}  // namespace

EngineSpec StaticEngine::described_by(const EngineDescription& description) const {
  const std::vector<ServedModel>& reported = description.models;
  EngineSpec spec = configured;
  const bool is_other_kind = dialect.kind && dialect.kind != description.traits.kind;
  spec.traits = is_other_kind ? EngineTraits::of(*dialect.kind) : description.traits;
  for (ServedModel& model : spec.models) {
    const ServedModel* card = find_model(reported, model.name);
    if (card == nullptr) continue;
    model.root = card->root;
    model.parent = card->parent;
    model.card = card->card;
    model.context_tokens = card->context_tokens;
  }
  size_t count = spec.models.size();
  for (ServedModel model : reported) {
    if (count == 0) {
      model.label = label;
      model.type = model.parent.empty() ? type : "";
    } else {
      std::span<const ServedModel> named(spec.models.data(), count);
      const ServedModel* base = base_of(model, named, reported);
      if (base == nullptr || find_model(named, model.name) != nullptr) continue;
      model.parent = base->name;
      model.label = base->label;
      model.type.clear();
    }
    spec.models.push_back(std::move(model));
  }
  return spec;
}

std::vector<StaticEngine> static_engines(const StaticSettings& settings,
                                         const DialectSettings& dialect) {
  std::vector<StaticEngine> engines;
  StringMap<size_t> index_of_url;
  for (size_t i = 0; i < settings.backends.size(); ++i) {
    std::string label = item(settings.model_labels, i);
    if (label.empty()) label = kLabelOfUnlabelled;
    std::string type = item(settings.model_types, i);
    auto [known, is_new] = index_of_url.try_emplace(settings.backends[i], engines.size());
    if (is_new) engines.push_back({{.url = settings.backends[i]}, label, type, dialect});
    DialectSettings& own = engines[known->second].dialect;
    if (const auto kind = kind_named(item(settings.engine_kinds, i))) own.kind = kind;
    if (const auto port = parse_integer(item(settings.mooncake_ports, i)))
      own.mooncake_port = *port;
    EngineSpec& spec = engines[known->second].configured;
    spec.ignores_event_sources |= item(settings.kv_events, i) == kNoFeed;
    auto keep_first = [i](std::string& value, const std::vector<std::string>& list) {
      if (value.empty() && item(list, i) != kNoFeed) value = item(list, i);
    };
    keep_first(spec.kv_events_address, settings.kv_events);
    keep_first(spec.lmcache_instance, settings.lmcache_instances);
    std::string name = item(settings.models, i);
    if (!name.empty() && find_model(spec.models, name) == nullptr) {
      spec.models.push_back({.name = name, .label = label, .type = type});
    }
  }
  return engines;
}

StringMap<std::string> static_aliases(const StaticSettings& settings) {
  StringMap<std::string> aliases;
  for (std::string_view pair : settings.aliases) {
    size_t colon = pair.find(':');
    aliases[std::string(trim_value(pair.substr(0, colon)))] = trim_value(pair.substr(colon + 1));
  }
  return aliases;
}

}  // namespace warmroute
