#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fleet/traits.h"
#include "placement/latency_goal.h"

namespace warmroute {

struct PolicySettings {
  std::string session_key;  // a header's name, and a key of the body

  LatencyGoal goal;

  std::string priority_header = "x-request-priority";
  std::string priority_field = "priority";
  int64_t priority_default = 0;
  std::optional<int64_t> priority_threshold;  // if unset, the default priority

  int64_t prefix_min_match_length = 0;  // in bytes of text
  size_t prefix_index_bytes = size_t{16} << 20;

  int64_t kv_aware_threshold = 2000;  // the most uncached tokens that kvaware tolerates
  double loadaware_beta = 1.0;

  std::vector<std::string> prefill_model_labels;
  std::vector<std::string> decode_model_labels;

  // An engine's role: the one that it states itself, or else the one that the flags give its label,
  // or else the one that its pod has been `given`.
  Role role_of(const EngineTraits& traits, std::string_view label, Role given) const {
    if (traits.role != Role::none) return traits.role;
    const bool prefills = std::ranges::count(prefill_model_labels, label) > 0;
    const bool decodes = std::ranges::count(decode_model_labels, label) > 0;
    if (decodes) return Role::decode;
    return prefills ? Role::prefill : given;
  }

  bool operator==(const PolicySettings&) const = default;
};

}  // namespace warmroute
