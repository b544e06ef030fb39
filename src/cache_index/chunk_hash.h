#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "cache_index/settings.h"

// LMCache's chunk keys. Key i is the hash of the Python triple (key i-1, the chunk's tokens, X).
namespace warmroute {

// X: None up to LMCache 0.3.12, and () after it.
enum class ChunkExtra { none, empty_tuple };

// How CPython hashes a string: SipHash-1-3 from 3.11, SipHash-2-4 before.
enum class StringHashKind { siphash13, siphash24 };

// One way in which a worker may compute its keys.
struct ChunkForm {
  uint64_t root = 0;  // what precedes the first chunk
  ChunkExtra extra = ChunkExtra::empty_tuple;
};

// The root that a worker derives from the text of PYTHONHASHSEED.
uint64_t chunk_root(ChunkAlgorithm algorithm, std::string_view hash_seed,
                    StringHashKind string_hash = StringHashKind::siphash13);

// Every form that workers with these settings are known to use, today's first.
std::vector<ChunkForm> chunk_forms(const ChunkSettings& settings);

// The keys of `tokens` in each form. A partial last chunk has a key too.
std::vector<std::vector<uint64_t>> chunk_keys(ChunkAlgorithm algorithm, uint32_t chunk_tokens,
                                              std::span<const ChunkForm> forms,
                                              std::span<const uint32_t> tokens);

}  // namespace warmroute
