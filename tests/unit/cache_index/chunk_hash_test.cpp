#include "cache_index/chunk_hash.h"

#include <gtest/gtest.h>

#include "cache_index/python_hash.h"
#include "support/vectors.h"

namespace warmroute {
namespace {

using Keys = std::vector<uint64_t>;

Keys keys_for_case(const Json& vectors, const Json& item, ChunkAlgorithm algorithm, uint64_t root) {
  ChunkForm form{root, item["third"] == "none" ? ChunkExtra::none : ChunkExtra::empty_tuple};
  std::vector<uint32_t> tokens = vectors["tokens"][item["tokens"].get<std::string>()];
  return chunk_keys(algorithm, item["chunk_size"], {&form, 1}, tokens).front();
}

TEST(ChunkHash, IntegersHashAsInPython) {
  const Json vectors = load_vectors("lmcache-hash-builtin");
  for (const Json& pair : vectors["primitives"]["ints"]) {
    EXPECT_EQ(python_integer_hash(pair[0]), pair[1].get<uint64_t>()) << pair;
  }
}

TEST(ChunkHash, BuiltinMatchesEveryPythonAndSeed) {
  const Json vectors = load_vectors("lmcache-hash-builtin");
  for (const Json& python : vectors["cases"]) {
    auto kind = python["string_hash"] == "siphash24" ? StringHashKind::siphash24
                                                     : StringHashKind::siphash13;
    std::string seed = python["PYTHONHASHSEED"];
    uint64_t root = chunk_root(ChunkAlgorithm::builtin, seed, kind);
    EXPECT_EQ(root, python["root"].get<uint64_t>());
    for (const Json& item : python["keys"]) {
      Keys wanted = item["chain"];
      EXPECT_EQ(keys_for_case(vectors, item, ChunkAlgorithm::builtin, root), wanted);
      // The seed is all that the router has to be told.
      std::vector<uint32_t> tokens = vectors["tokens"][item["tokens"].get<std::string>()];
      auto tried = chunk_keys(ChunkAlgorithm::builtin, item["chunk_size"],
                              chunk_forms({.hash_seed = seed}), tokens);
      EXPECT_EQ(std::ranges::count(tried, wanted), 1);
    }
  }
  for (const Json& item : vectors["root_zero"]["keys"]) {
    EXPECT_EQ(keys_for_case(vectors, item, ChunkAlgorithm::builtin, 0), item["chain"].get<Keys>());
  }
}

TEST(ChunkHash, ChunksHashedSideBySideMatchThoseHashedAlone) {
  std::vector<uint32_t> tokens(95);
  for (size_t i = 0; i < tokens.size(); ++i) tokens[i] = i * i;
  Keys together = python_hashes_of_chunks(tokens, 10);
  ASSERT_EQ(together.size(), 10);
  for (size_t i = 0; i < 10; ++i) {
    Keys chunk(tokens.begin() + i * 10, tokens.begin() + std::min<size_t>(i * 10 + 10, 95));
    EXPECT_EQ(together[i], python_tuple_hash(chunk));
  }
}

TEST(ChunkHash, Sha256OptionsMatchVllm) {
  const Json vectors = load_vectors("lmcache-hash-sha256");
  int checked = 0;
  for (const Json& item : vectors["cases"]) {
    // No worker can report such a key: the message's field is an integer.
    if (item["key_form"] == "whole_digest") continue;
    auto algorithm = item["algorithm"] == "sha256"        ? ChunkAlgorithm::sha256
                     : item["algorithm"] == "sha256_cbor" ? ChunkAlgorithm::sha256_cbor
                                                          : ChunkAlgorithm::sha256_cbor_64bit;
    ChunkForm form = chunk_forms({.algorithm = algorithm, .hash_seed = "123"}).front();
    EXPECT_EQ(form.root, item["root"].get<uint64_t>());
    EXPECT_EQ(form.extra == ChunkExtra::none, item["third"] == "none");
    EXPECT_EQ(keys_for_case(vectors, item, algorithm, form.root), item["chain"].get<Keys>());
    ++checked;
  }
  EXPECT_EQ(checked, 6);
}

}  // namespace
}  // namespace warmroute
