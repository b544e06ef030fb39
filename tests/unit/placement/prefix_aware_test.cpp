#include <gtest/gtest.h>

#include <algorithm>

#include "placement/placement.h"

namespace warmroute {
namespace {

std::string chat(std::initializer_list<std::string> texts) {
  std::string messages;
  for (const std::string& text : texts) messages += R"(,{"content":")" + text + "\"}";
  return R"("messages":[)" + messages.substr(1) + "]";
}

std::string long_text(size_t number, size_t size = 1000) {
  return std::to_string(number) + std::string(size, '.');
}

TEST(PrefixAware, NewPromptsSpreadAndKnownOnesReturn) {
  PolicyUnderTest placement("prefixaware", candidate_list(4));
  for (size_t i = 0; i < 8; ++i) EXPECT_EQ(placement.place(chat({long_text(i) + "a"})), i % 4);
  for (size_t i = 8; i-- > 0;) EXPECT_EQ(placement.place(chat({long_text(i) + "b"})), i % 4);
}

TEST(PrefixAware, ShortChatsSpreadAndThenKeepTheirEngines) {
  PolicyUnderTest placement("prefixaware", candidate_list(4));
  for (size_t i = 0; i < 8; ++i) {
    EXPECT_EQ(placement.place(chat({"Be brief.", std::to_string(i)})), i % 4);
  }
  for (size_t i = 8; i-- > 0;) {
    EXPECT_EQ(placement.place(chat({"Be brief.", std::to_string(i), "Yes.", "Why?"})), i % 4);
  }
}

TEST(PrefixAware, AMatchBelowTheMinimumCountsForNothing) {
  PolicyUnderTest placement("prefixaware", candidate_list(2), {.prefix_min_match_length = 512});
  EXPECT_EQ(placement.place(chat({long_text(0)})), 0);
  placement.add_load(0);
  EXPECT_EQ(placement.place(chat({long_text(0, 511) + "x"})), 0);
  EXPECT_EQ(placement.place(chat({long_text(0, 510) + "x"})), 1);
}

TEST(PrefixAware, ASharedSystemPromptSpreadsAndEachChatStays) {
  const std::string system = long_text(0, 8192);
  for (size_t engines : {2, 4, 64}) {
    PolicyUnderTest placement("prefixaware", candidate_list(engines));
    std::vector<size_t> homes;
    for (size_t i = 0; i < 200; ++i) {
      homes.push_back(placement.place(chat({system, std::to_string(i)})));
      placement.add_load(homes.back());
    }
    for (const Candidate& each : placement.engines) {
      EXPECT_LE(each.engine->in_flight(), 200 / engines * 3 / 2 + 1) << engines;
    }
    placement.leases.clear();
    for (size_t i = 200; i-- > 0;) {
      EXPECT_EQ(placement.place(chat({system, std::to_string(i), "Yes.", "Why?"})), homes[i]);
      placement.add_load(homes[i]);
    }
  }
}

TEST(PrefixAware, AConversationLeavesOnlyAnEngineThatIsFarBusier) {
  PolicyUnderTest placement("prefixaware", candidate_list(2));
  const std::string opening = long_text(0);
  EXPECT_EQ(placement.place(chat({opening, "a"})), 0);
  placement.add_load(0, 16);
  EXPECT_EQ(placement.place(chat({opening, "a", "b"})), 0);
  placement.add_load(0);
  const Decision spilled = placement.decide(request_with(chat({opening, "a", "b", "c"})));
  EXPECT_EQ(spilled.engine, 1);
  EXPECT_EQ(spilled.reason, "spill");
  placement.leases.clear();
  EXPECT_EQ(placement.place(chat({opening, "a", "b", "c", "d"})), 1);
}

TEST(PrefixAware, AnEngineInAReusedSlotStartsCold) {
  PolicyUnderTest placement("prefixaware", candidate_list(2));
  const Request request = request_with(chat({long_text(0)}));
  EXPECT_EQ(placement.decide(request).engine, 0);
  const Candidate first = placement.engines[0];
  placement.engines[0] = candidate(0);
  EXPECT_EQ(placement.decide(request).reason, "least_loaded");
  placement.engines = {first};
  EXPECT_EQ(placement.decide(request).reason, "prefix");
}

TEST(PrefixAware, AFullIndexForgetsTheOldestFirst) {
  PolicyUnderTest placement("prefixaware", candidate_list(4), {.prefix_index_bytes = 32768});
  const auto is_known = [&](size_t i) {
    return placement.decide(request_with(chat({long_text(i)}))).reason == "prefix";
  };
  for (size_t i = 0; i < 3000; ++i) {
    ASSERT_FALSE(is_known(i));
    ASSERT_TRUE(is_known(0));
  }
  for (size_t i = 2900; i < 3000; ++i) EXPECT_TRUE(is_known(i));
  for (size_t i = 1; i < 100; ++i) EXPECT_FALSE(is_known(i));
}

}  // namespace
}  // namespace warmroute
