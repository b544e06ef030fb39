#include "extensions/semantic_cache/embedding.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace warmroute::semantic {
namespace {

// Separate sums let the compiler use vector instructions without reordering any.
float dot(const std::vector<float>& a, const std::vector<float>& b) {
  constexpr size_t kLanes = 16;
  std::array<float, kLanes> sums{};
  size_t at = 0;
  for (; at + kLanes <= a.size(); at += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[at + lane] * b[at + lane];
  }
  for (; at < a.size(); ++at) sums[0] += a[at] * b[at];
  return std::accumulate(sums.begin(), sums.end(), 0.0F);
}

}  // namespace

Result<Embedding> Embedding::of(int64_t space, std::vector<float> values) {
  const float length = std::sqrt(dot(values, values));
  if (!std::isnormal(length)) return fail("the vector is empty, zero or not finite");
  for (float& value : values) value /= length;
  return Embedding{space, std::move(values)};
}

float Embedding::similarity_to(const Embedding& other) const {
  return std::min(dot(values, other.values), 1.0F);
}

}  // namespace warmroute::semantic
