#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "cache_index/chunk_hash.h"

// CPython's built-in hash() on 64-bit machines, with the result's bits as an unsigned number.
namespace warmroute {

inline constexpr uint64_t kPythonNoneHash = 0xFCA86420;  // from Python 3.12

uint64_t python_integer_hash(int64_t value);
uint64_t python_tuple_hash(std::span<const uint64_t> element_hashes);

// hash(tuple(chunk)) for each chunk, a partial last one included.
std::vector<uint64_t> python_hashes_of_chunks(std::span<const uint32_t> tokens,
                                              uint32_t chunk_tokens);

// hash(os.environ["PYTHONHASHSEED"]) in a process where that variable is `seed`.
uint64_t python_hash_of_own_seed(std::string_view seed, StringHashKind kind);

}  // namespace warmroute
