#pragma once

#include <optional>

#include "discovery/kubernetes/objects.h"
#include "fleet/pool_rules.h"

// The resources of the Gateway API Inference Extension.
namespace warmroute::kubernetes {

extern const Resource kInferencePools;
// These two are read from llm-d's group, or from the older one if the cluster lacks that.
extern const Resource kInferenceObjectives;
extern const Resource kInferenceModelRewrites;

struct InferencePool {
  std::string label_selector;
  std::vector<uint16_t> ports;
};

// Nothing if it selects no pods or names no port.
std::optional<InferencePool> read_pool(const Object& pool);

// Of the objects that refer to that pool.
PoolRules read_pool_rules(const Object& pool, const StringMap<Object>& objectives,
                          const StringMap<Object>& rewrites);

bool serves_port(const Object& pod, uint16_t port);

}  // namespace warmroute::kubernetes
