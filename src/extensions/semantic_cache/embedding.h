#pragma once

#include <cstdint>
#include <vector>

#include "lib/base/result.h"

namespace warmroute::semantic {

struct Embedding {
  // Scales `values` to length 1.
  static Result<Embedding> of(int64_t space, std::vector<float> values);

  // Empty stands for a text that the model could not read whole.
  bool empty() const { return values.empty(); }
  bool is_comparable_to(const Embedding& other) const {
    return !empty() && space == other.space && values.size() == other.values.size();
  }
  // The cosine, of two that are comparable.
  float similarity_to(const Embedding& other) const;

  int64_t space = 0;  // stands for the model that made it
  std::vector<float> values;
};

}  // namespace warmroute::semantic
