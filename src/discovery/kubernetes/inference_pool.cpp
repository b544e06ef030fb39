#include "discovery/kubernetes/inference_pool.h"

#include <algorithm>

#include "lib/base/text.h"

namespace warmroute::kubernetes {
namespace {

constexpr std::string_view kLlmdGroup = "/apis/llm-d.ai/v1alpha2";
constexpr std::string_view kOlderGroup = "/apis/inference.networking.x-k8s.io/v1alpha2";

const Resource kOlderObjectives{"inferenceobjectives", read_with_spec, kOlderGroup};
const Resource kOlderRewrites{"inferencemodelrewrites", read_with_spec, kOlderGroup};

bool has_item(JsonValue list, auto fits) {
  for (JsonValue item : list.elements()) {
    if (fits(item)) return true;
  }
  return false;
}

// Whether a Kubernetes LabelSelector accepts these labels.
bool selects(JsonValue selector, JsonValue labels) {
  for (const auto& [key, value] : selector["matchLabels"].members()) {
    if (labels[key.string().value_or("")].string() != value.string()) return false;
  }
  return selector.is_object() && !has_item(selector["matchExpressions"], [&](JsonValue term) {
           const auto label = labels[term["key"].string().value_or("")].string();
           const JsonValue operation = term["operator"];
           const bool is_met =
               operation.equals("In") || operation.equals("NotIn")
                   ? has_item(term["values"], [&](JsonValue one) { return one.string() == label; })
                   : label.has_value();
           return is_met == (operation.equals("NotIn") || operation.equals("DoesNotExist"));
         });
}

// Oldest first.
std::vector<const Object*> referring_to(const Object& pool, const StringMap<Object>& all) {
  auto names_pool = [&](JsonValue reference) { return reference["name"].equals(pool.name); };
  std::vector<const Object*> found;
  for (const auto& [name, object] : all) {
    const JsonValue spec(object.spec);
    if (names_pool(spec["poolRef"]) || has_item(spec["poolRefs"], names_pool) ||
        selects(spec["poolSelector"], JsonValue(pool.labels))) {
      found.push_back(&object);
    }
  }
  std::ranges::sort(found, {},
                    [](const Object* one) { return std::tie(one->created_at, one->name); });
  return found;
}

std::optional<ModelRewrite> read_rewrite(const Object& resource, JsonValue rule) {
  ModelRewrite rewrite{.resource = resource.name};
  for (JsonValue match : rule["matches"].elements()) {
    if (auto model = match["model"]["value"].string()) rewrite.models.push_back(std::move(*model));
  }
  for (JsonValue target : rule["targets"].elements()) {
    auto model = target["modelRewrite"].string();
    const int64_t weight = target["weight"].integer().value_or(1);
    if (model && weight > 0)
      rewrite.targets.push_back({std::move(*model), static_cast<double>(weight)});
  }
  // A rule whose matches cannot be read must not become one for every model.
  if (rewrite.targets.empty() || rewrite.models.empty() != rule["matches"].elements().empty())
    return std::nullopt;
  return rewrite;
}

}  // namespace

const Resource kInferencePools{"inferencepools", read_with_spec,
                               "/apis/inference.networking.k8s.io/v1"};
const Resource kInferenceObjectives{"inferenceobjectives", read_with_spec, kLlmdGroup,
                                    &kOlderObjectives, /*is_optional=*/true};
const Resource kInferenceModelRewrites{"inferencemodelrewrites", read_with_spec, kLlmdGroup,
                                       &kOlderRewrites, /*is_optional=*/true};

std::optional<InferencePool> read_pool(const Object& pool) {
  const JsonValue spec(pool.spec);
  InferencePool read;
  for (const auto& [label, value] : spec["selector"]["matchLabels"].members()) {
    if (!read.label_selector.empty()) read.label_selector += ',';
    read.label_selector += label.string().value_or("") + "=" + value.string().value_or("");
  }
  for (JsonValue port : spec["targetPorts"].elements()) {
    const int64_t number = port["number"].integer().value_or(0);
    if (number > 0 && number <= UINT16_MAX) read.ports.push_back(number);
  }
  if (read.label_selector.empty() || read.ports.empty()) return std::nullopt;
  return read;
}

PoolRules read_pool_rules(const Object& pool, const StringMap<Object>& objectives,
                          const StringMap<Object>& rewrites) {
  PoolRules rules;
  // An objective's higher priority is the more urgent, which is the reverse of vLLM's.
  for (const Object* objective : referring_to(pool, objectives)) {
    const int64_t priority = JsonValue(objective->spec)["priority"].integer().value_or(0);
    rules.priorities[objective->name] = -std::clamp<int64_t>(priority, INT32_MIN, INT32_MAX);
  }
  for (const Object* resource : referring_to(pool, rewrites)) {
    for (JsonValue rule : JsonValue(resource->spec)["rules"].elements()) {
      if (auto rewrite = read_rewrite(*resource, rule))
        rules.rewrites.push_back(std::move(*rewrite));
    }
  }
  return rules;
}

bool serves_port(const Object& pod, uint16_t port) {
  return pod.active_ports.empty() ||
         std::ranges::count(split(pod.active_ports, ','), std::to_string(port)) > 0;
}

}  // namespace warmroute::kubernetes
