#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "cache_index/chunk_hash.h"

// The bytes that vLLM's SHA-256 options hash: pickle protocol 5, or canonical CBOR.
namespace warmroute {

// Python splits a longer chunk's pickle into frames, which these do not.
inline constexpr uint32_t kMaxPickledChunkTokens = 8192;

// For text of under 256 bytes.
std::string pickle_of_text(std::string_view text);
std::string cbor_of_text(std::string_view text);

// These encode the triple (previous, tokens, extra) into `buffer`.
std::string_view pickle_of_chunk(uint64_t previous, std::span<const uint32_t> tokens,
                                 ChunkExtra extra, std::string& buffer);
std::string_view cbor_of_chunk(uint64_t previous, std::span<const uint32_t> tokens,
                               ChunkExtra extra, std::string& buffer);

}  // namespace warmroute
