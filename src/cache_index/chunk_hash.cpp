#include "cache_index/chunk_hash.h"

#include <algorithm>

#include "cache_index/python_encoding.h"
#include "cache_index/python_hash.h"
#include "lib/base/big_endian.h"
#include "lib/base/sha256.h"

namespace warmroute {
namespace {

using KeyChains = std::vector<std::vector<uint64_t>>;

// The Helm chart's seed, and the one in LMCache's documentation.
constexpr std::string_view kUsualSeeds[] = {"123", "0"};
// What newer vLLM hashes for the root when PYTHONHASHSEED is not set.
constexpr std::string_view kUnseededRootText = "vllm-none-hash";

uint64_t digest_key(ChunkAlgorithm algorithm, std::string_view encoded) {
  const Sha256 digest = sha256_of(encoded);
  const size_t start = algorithm == ChunkAlgorithm::sha256_cbor_64bit ? digest.size() - 8 : 0;
  return from_big_endian({reinterpret_cast<const char*>(&digest[start]), 8});
}

std::vector<uint64_t> builtin_chain(const ChunkForm& form, std::span<const uint64_t> of_chunks) {
  uint64_t extra = form.extra == ChunkExtra::none ? kPythonNoneHash : python_tuple_hash({});
  std::vector<uint64_t> keys;
  keys.reserve(of_chunks.size());
  uint64_t key = form.root;
  for (uint64_t of_chunk : of_chunks) {
    const uint64_t triple[] = {python_integer_hash(static_cast<int64_t>(key)), of_chunk, extra};
    keys.push_back(key = python_tuple_hash(triple));
  }
  return keys;
}

std::vector<uint64_t> digest_chain(ChunkAlgorithm algorithm, uint32_t chunk_tokens,
                                   const ChunkForm& form, std::span<const uint32_t> tokens) {
  auto encode = algorithm == ChunkAlgorithm::sha256 ? pickle_of_chunk : cbor_of_chunk;
  std::vector<uint64_t> keys;
  std::string buffer;
  uint64_t key = form.root;
  while (!tokens.empty()) {
    auto chunk = tokens.first(std::min<size_t>(chunk_tokens, tokens.size()));
    keys.push_back(key = digest_key(algorithm, encode(key, chunk, form.extra, buffer)));
    tokens = tokens.subspan(chunk.size());
  }
  return keys;
}

void add_seeded_forms(ChunkAlgorithm algorithm, std::string_view seed,
                      std::vector<ChunkForm>& forms) {
  uint64_t root = chunk_root(algorithm, seed);
  if (algorithm != ChunkAlgorithm::sha256_cbor_64bit) {
    forms.push_back({root, ChunkExtra::empty_tuple});
  }
  if (algorithm == ChunkAlgorithm::builtin || algorithm == ChunkAlgorithm::sha256_cbor_64bit) {
    forms.push_back({root, ChunkExtra::none});
  }
  // Python 3.10 hashes None by its address, so only one of its forms can be reproduced.
  if (algorithm == ChunkAlgorithm::builtin) {
    forms.push_back({chunk_root(algorithm, seed, StringHashKind::siphash24)});
  }
}

}  // namespace

uint64_t chunk_root(ChunkAlgorithm algorithm, std::string_view hash_seed,
                    StringHashKind string_hash) {
  if (algorithm == ChunkAlgorithm::builtin) return python_hash_of_own_seed(hash_seed, string_hash);
  return digest_key(algorithm, algorithm == ChunkAlgorithm::sha256 ? pickle_of_text(hash_seed)
                                                                   : cbor_of_text(hash_seed));
}

std::vector<ChunkForm> chunk_forms(const ChunkSettings& settings) {
  std::vector<ChunkForm> forms;
  bool builtin = settings.algorithm == ChunkAlgorithm::builtin;
  if (!settings.hash_seed.empty()) {
    add_seeded_forms(settings.algorithm, settings.hash_seed, forms);
  } else {
    for (std::string_view seed : kUsualSeeds) add_seeded_forms(settings.algorithm, seed, forms);
    if (!builtin) add_seeded_forms(settings.algorithm, kUnseededRootText, forms);
  }
  // The root of a worker that cannot import vLLM.
  if (builtin) forms.insert(forms.end(), {{0, ChunkExtra::empty_tuple}, {0, ChunkExtra::none}});
  return forms;
}

KeyChains chunk_keys(ChunkAlgorithm algorithm, uint32_t chunk_tokens,
                     std::span<const ChunkForm> forms, std::span<const uint32_t> tokens) {
  KeyChains chains;
  chains.reserve(forms.size());
  if (algorithm == ChunkAlgorithm::builtin) {
    std::vector<uint64_t> of_chunks = python_hashes_of_chunks(tokens, chunk_tokens);
    for (const ChunkForm& form : forms) chains.push_back(builtin_chain(form, of_chunks));
  } else {
    for (const ChunkForm& form : forms) {
      chains.push_back(digest_chain(algorithm, chunk_tokens, form, tokens));
    }
  }
  return chains;
}

}  // namespace warmroute
