#include "placement/auto/sample.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "placement/placement.h"

namespace warmroute::automatic {
namespace {

TEST(Sample, ASmallFleetIsWeighedWhole) {
  EXPECT_EQ(sample_engines({}, Candidates(candidate_list(128)), 0).size(), 128U);
}

TEST(Sample, ALargeFleetAlwaysOffersTheBestHolderAndInTurnEveryEngine) {
  const Candidates fleet(candidate_list(1000));
  RequestFacts facts;
  facts.matched.assign(1000, 900);
  facts.matched[777] = 1000;
  std::set<size_t> seen;
  for (size_t request = 0; request < 70; ++request) {
    const std::vector<size_t> picked = sample_engines(facts, fleet, request);
    EXPECT_LE(picked.size(), 32U);
    EXPECT_GE(std::ranges::count(picked, *fleet.index_of(777)), 1);
    seen.insert(picked.begin(), picked.end());
  }
  EXPECT_EQ(seen.size(), 1000U);
}

}  // namespace
}  // namespace warmroute::automatic
