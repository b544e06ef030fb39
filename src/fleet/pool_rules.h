#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lib/base/string_map.h"

namespace warmroute {

// One rule of an InferenceModelRewrite.
struct ModelRewrite {
  struct Share {
    std::string model;
    double weight = 1;
  };

  std::string resource;
  std::vector<std::string> models;  // the names that it is for; empty: all
  std::vector<Share> targets;       // at least one
};

// What the resources that refer to an InferencePool say.
struct PoolRules {
  StringMap<int64_t> priorities;       // by InferenceObjective. Lower is more urgent
  std::vector<ModelRewrite> rewrites;  // an earlier one wins
};

}  // namespace warmroute
