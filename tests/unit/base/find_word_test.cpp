#include "lib/base/find_word.h"

#include <gtest/gtest.h>

#include <string>

namespace warmroute {
namespace {

TEST(FindWord, FindsEachWordAtEveryPlaceInTextOfEveryLength) {
  for (const std::string word : {"error", "abort"}) {
    for (size_t before = 0; before < 50; ++before) {
      for (size_t after = 0; after < 25; ++after) {
        const std::string text = std::string(before, 'r') + word + std::string(after, 'a');
        EXPECT_EQ(find_word(text, "error", "abort"), before) << text;
        EXPECT_EQ(find_word(text.substr(0, before + 4), "error", "abort"), text.npos) << text;
      }
    }
  }
}

TEST(FindWord, GivesTheEarliestWordAndPassesOverLookalikes) {
  EXPECT_EQ(find_word("exxor axxrt exxor axxrt abort error", "error", "abort"), 24U);
}

}  // namespace
}  // namespace warmroute
