#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "lib/base/clock.h"

namespace warmroute {

// LMCache's pre_caching_hash_algorithm.
enum class ChunkAlgorithm { builtin, sha256, sha256_cbor, sha256_cbor_64bit };

struct ChunkSettings {
  uint32_t chunk_tokens = 256;
  ChunkAlgorithm algorithm = ChunkAlgorithm::builtin;
  std::string hash_seed;  // the engines' PYTHONHASHSEED; empty if unknown
};

// About what the index takes for a block that one engine holds.
inline constexpr size_t kIndexBytesPerBlock = 64;

struct KvIndexSettings {
  // A block counts once for each engine that holds it.
  size_t max_blocks = 8'000'000;
  // How long an estimate beside a live feed waits to be confirmed.
  Duration estimate_lifetime = std::chrono::seconds(2);
  // For an engine that has not reported its own.
  uint32_t default_block_tokens = 16;
  uint64_t default_capacity_tokens = 500'000;
  ChunkSettings lmcache;
};

}  // namespace warmroute
