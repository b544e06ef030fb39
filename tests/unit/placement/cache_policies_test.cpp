#include <gtest/gtest.h>

#include "placement/placement.h"
#include "support/indexed_fleet.h"

namespace warmroute {
namespace {

TokenList first(size_t count) { return tokens_from(1000, count); }

// A policy over a real index. Requests stay in flight until `leases` is cleared.
struct CacheRouter : IndexedFleet {
  CacheRouter(std::string_view name, size_t engines, PolicySettings settings = {})
      : IndexedFleet(engine_specs(engines)),
        policy(find_policy(name)->make({std::move(settings), nullptr, index}, "m")) {}

  Decision place(const TokenList& tokens, std::optional<std::string> session = {}) {
    SharedCandidates candidates = fleet.snapshot()->find_model("m")->candidates;
    RequestFacts facts{.session_id = std::move(session)};
    if (!tokens.empty()) facts.blocks = keys(tokens);
    facts.prompt_tokens = tokens.size();
    const Decision decision = choose_and_commit(*policy, facts, *candidates, now);
    add_load(decision.engine, 1);
    return decision;
  }

  void add_load(size_t position, size_t requests) {
    for (; requests > 0; --requests) leases.emplace_back(engine(position));
  }

  std::unique_ptr<Policy> policy;
  std::vector<Lease> leases;
};

struct BothCachePolicies : testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(, BothCachePolicies, testing::Values("kvaware", "loadaware"));

TEST_P(BothCachePolicies, TakeTheLongestMatch) {
  CacheRouter router(GetParam(), 3);
  router.announce(0, first(256));
  router.announce(1, first(4096));
  EXPECT_EQ(router.place(first(4200)).engine, 1);
}

TEST_P(BothCachePolicies, FallBackToTheSessionAndThenToLoad) {
  CacheRouter router(GetParam(), 3);
  EXPECT_EQ(router.place(first(100), "alice").engine, 1);
  EXPECT_EQ(router.place({}, "alice").engine, 1);
  router.add_load(0, 1);
  EXPECT_EQ(router.place({}).engine, 2);
}

TEST_P(BothCachePolicies, SpreadASharedSystemPromptAndKeepEachChatInPlace) {
  CacheRouter router(GetParam(), 4);
  auto chat = [](uint32_t number) { return first(2048) + tokens_from(number * 10'000, 100); };
  std::vector<size_t> homes;
  for (uint32_t i = 1; i <= 200; ++i) homes.push_back(router.place(chat(i)).engine);
  for (size_t i = 0; i < 4; ++i) EXPECT_LE(router.engine(i).in_flight(), 100);
  for (uint32_t i = 1; i <= 200; ++i) {
    router.leases.clear();
    router.add_load(homes[i - 1], 5);
    EXPECT_EQ(router.place(chat(i) + first(50)).engine, homes[i - 1]);
  }
}

TEST_P(BothCachePolicies, AskForTheRankThatHoldsThePromptUntilItHasMoreThanItsShare) {
  CacheRouter router(GetParam(), 1);
  router.engine(0).set_report(EngineReport{.ranks = 4});
  router.announce(0, first(1600), {.rank = 2});
  EXPECT_EQ(router.place(first(1600)).rank, 2);
  int pinned = 0;
  for (int i = 0; i < 100; ++i) pinned += router.place(first(1600)).rank ? 1 : 0;
  EXPECT_GT(pinned, 10);
  EXPECT_LT(pinned, 30);
}

TEST(KvAware, IgnoresAMatchThatLeavesTooMuchOrIsTrivial) {
  auto reason_for = [](size_t held, size_t prompt) {
    CacheRouter router("kvaware", 2);
    router.announce(1, first(held));
    return router.place(first(prompt)).reason;
  };
  EXPECT_EQ(reason_for(1600, 3600), "prefix");
  EXPECT_EQ(reason_for(1600, 3601), "least_loaded");
  EXPECT_EQ(reason_for(32, 320), "prefix");
  EXPECT_EQ(reason_for(32, 330), "least_loaded");
}

TEST(KvAware, BreaksTiesByLoadAndSpillsFromABusyHolder) {
  CacheRouter router("kvaware", 3);
  for (size_t i : {0, 1}) router.announce(i, first(1600));
  router.add_load(0, 2);
  EXPECT_EQ(router.place(first(1600)).engine, 1);
  for (size_t i : {0, 1}) router.add_load(i, 10);
  EXPECT_EQ(router.place(first(1600)).engine, 2);
}

TEST(LoadAware, WeighsTheMatchAgainstLoadAndTakesTheSmallestUrlOnATie) {
  auto choice = [](size_t holder, size_t holder_load, double beta) {
    CacheRouter router("loadaware", 2, {.loadaware_beta = beta});
    router.announce(holder, first(1600));
    router.add_load(holder, holder_load);
    router.add_load(1 - holder, 2);
    return router.place(first(1600)).engine;
  };
  EXPECT_EQ(choice(0, 6, 1), 0);
  EXPECT_EQ(choice(1, 6, 1), 0);
  EXPECT_EQ(choice(1, 5, 1), 1);
  EXPECT_EQ(choice(0, 7, 1), 1);
  EXPECT_EQ(choice(1, 100, 0), 1);
}

}  // namespace
}  // namespace warmroute
