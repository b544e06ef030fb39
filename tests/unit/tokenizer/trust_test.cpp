#include "tokenizer/trust.h"

#include <gtest/gtest.h>

namespace warmroute {
namespace {

size_t matches_until_trusted(TokenizerTrust& trust, bool is_chat) {
  size_t matches = 0;
  for (; !trust.is_trusted() && matches < 1000; ++matches) trust.count(is_chat, true);
  return matches;
}

TEST(TokenizerTrust, EachRelapseDoublesTheProof) {
  TokenizerTrust trust(1000);
  for (const size_t proof : {32, 64, 128}) {
    EXPECT_TRUE(trust.count(true, false));
    EXPECT_EQ(matches_until_trusted(trust, true), proof);
  }
}

TEST(TokenizerTrust, AChatClearsATextsMismatchButNotTheReverse) {
  TokenizerTrust trust(1000);
  trust.count(false, false);
  EXPECT_EQ(matches_until_trusted(trust, true), 32);
  trust.count(true, false);
  EXPECT_EQ(matches_until_trusted(trust, false), 1000);
}

}  // namespace
}  // namespace warmroute
