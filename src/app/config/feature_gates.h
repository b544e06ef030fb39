#pragma once

#include <string>
#include <vector>

namespace warmroute {

struct FeatureGates {
  std::vector<std::string> items;  // NAME=value

  bool semantic_cache() const;
  bool pii_detection() const;
};

}  // namespace warmroute
