#pragma once

#include <cstdint>
#include <optional>

namespace warmroute {

// Where in one engine the matched tokens are.
struct MatchDetail {
  // This many are in GPU memory. The rest must first be loaded from CPU memory or storage.
  uint32_t gpu_tokens = 0;
  // The data-parallel ranks that the engine is known to have.
  uint32_t ranks = 1;
  // The rank that holds most. Empty unless it holds more than some other rank does.
  std::optional<uint32_t> rank;
};

}  // namespace warmroute
