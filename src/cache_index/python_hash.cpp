#include "cache_index/python_hash.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <bit>

#include "lib/base/text.h"

namespace warmroute {
namespace {

constexpr uint64_t kPrime1 = 11400714785074694791U;
constexpr uint64_t kPrime2 = 14029467366897019727U;
constexpr uint64_t kPrime5 = 2870177450012600261U;
// CPython keeps -1 to mean an error.
constexpr uint64_t kMinusOne = ~uint64_t{0};

constexpr uint64_t tuple_step(uint64_t state, uint64_t element_hash) {
  return std::rotl(state + element_hash * kPrime2, 31) * kPrime1;
}

constexpr uint64_t tuple_end(uint64_t state, size_t length) {
  state += length ^ kPrime5 ^ 3527539;
  return state == kMinusOne ? 1546275796 : state;
}

// Each step waits for the one before, so hashing several chunks side by side is faster.
template <size_t kChunks>
void hash_side_by_side(const uint32_t* tokens, size_t length, std::vector<uint64_t>& out) {
  std::array<uint64_t, kChunks> states;
  states.fill(kPrime5);
  for (size_t i = 0; i < length; ++i) {
#pragma GCC unroll 4
    for (size_t chunk = 0; chunk < kChunks; ++chunk) {
      states[chunk] = tuple_step(states[chunk], tokens[chunk * length + i]);
    }
  }
  for (uint64_t state : states) out.push_back(tuple_end(state, length));
}

std::array<uint8_t, 16> siphash_key(uint32_t seed) {
  std::array<uint8_t, 16> key = {};
  if (seed == 0) return key;
  for (uint8_t& byte : key) byte = (seed = seed * 214013 + 2531011) >> 16;
  return key;
}

uint64_t siphash(std::array<uint8_t, 16> key, std::string_view text, unsigned word_rounds,
                 unsigned last_rounds) {
  uint64_t hash = 0;
  size_t size = sizeof hash;
  const OSSL_PARAM parameters[] = {OSSL_PARAM_size_t("size", &size),
                                   OSSL_PARAM_uint("c-rounds", &word_rounds),
                                   OSSL_PARAM_uint("d-rounds", &last_rounds), OSSL_PARAM_END};
  EVP_Q_mac(nullptr, "SIPHASH", nullptr, nullptr, parameters, key.data(), key.size(),
            reinterpret_cast<const uint8_t*>(text.data()), text.size(),
            reinterpret_cast<uint8_t*>(&hash), size, nullptr);
  return hash;
}

}  // namespace

uint64_t python_integer_hash(int64_t value) {
  constexpr int64_t kModulus = (int64_t{1} << 61) - 1;
  int64_t hash = value % kModulus;
  return static_cast<uint64_t>(hash == -1 ? -2 : hash);
}

uint64_t python_tuple_hash(std::span<const uint64_t> element_hashes) {
  uint64_t state = kPrime5;
  for (uint64_t hash : element_hashes) state = tuple_step(state, hash);
  return tuple_end(state, element_hashes.size());
}

std::vector<uint64_t> python_hashes_of_chunks(std::span<const uint32_t> tokens,
                                              uint32_t chunk_tokens) {
  std::vector<uint64_t> hashes;
  hashes.reserve(tokens.size() / chunk_tokens + 1);
  for (size_t four = size_t{4} * chunk_tokens; tokens.size() >= four;) {
    hash_side_by_side<4>(tokens.data(), chunk_tokens, hashes);
    tokens = tokens.subspan(four);
  }
  while (!tokens.empty()) {
    size_t length = std::min<size_t>(chunk_tokens, tokens.size());
    hash_side_by_side<1>(tokens.data(), length, hashes);
    tokens = tokens.subspan(length);
  }
  return hashes;
}

uint64_t python_hash_of_own_seed(std::string_view seed, StringHashKind kind) {
  auto key = siphash_key(static_cast<uint32_t>(parse_integer(seed).value_or(0)));
  uint64_t hash =
      kind == StringHashKind::siphash13 ? siphash(key, seed, 1, 3) : siphash(key, seed, 2, 4);
  return hash == kMinusOne ? kMinusOne - 1 : hash;
}

}  // namespace warmroute
