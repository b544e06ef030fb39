#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "placement/placement.h"
#include "placement/policies/session_ring.h"

namespace warmroute {
namespace {

using Slots = std::vector<size_t>;

Slots place_many(PolicyUnderTest& placement, size_t count,
                 const std::string& members = R"("n":1)") {
  Slots slots;
  while (slots.size() < count) slots.push_back(placement.place(members));
  return slots;
}

TEST(RoundRobin, ARetryAmongFewerEnginesDoesNotSkipATurn) {
  const auto all = candidate_list(3);
  PolicyUnderTest placement("roundrobin", all);
  EXPECT_EQ(place_many(placement, 4), (Slots{0, 1, 2, 0}));
  placement.engines = {all[1], all[2]};
  EXPECT_EQ(placement.place(), 1);
  placement.engines = all;
  EXPECT_EQ(place_many(placement, 2), (Slots{1, 2}));
}

TEST(Session, MatchesThePythonRoutersRing) {
  struct Vector {
    std::string_view id;
    size_t of_three;
    size_t without_second;
  };
  const auto all = candidate_list(3);
  PolicyUnderTest placement("session", all, {.session_key = "user"});
  for (const Vector& vector : {Vector{"alice", 1, 2},
                               {"bob", 0, 0},
                               {"user-1", 1, 2},
                               {"user-42", 2, 2},
                               {"12345", 0, 0},
                               {"s191", 2, 2}}) {
    placement.engines = all;
    EXPECT_EQ(placement.place(R"("user":"other")", {vector.id}), vector.of_three) << vector.id;
    EXPECT_EQ(placement.place(R"("user":")" + std::string(vector.id) + "\""), vector.of_three);
    placement.engines = {all[0], all[2]};
    EXPECT_EQ(placement.place(R"("n":1)", {vector.id}), vector.without_second) << vector.id;
  }
}

TEST(Session, ReadsIdsAsThePythonRouterDoes) {
  const auto id_of = [](const std::string& value, std::optional<std::string_view> header) {
    RequestFacts facts;
    fill_facts(facts, request_with(R"("user":)" + value), "m", {.session = true},
               {.session_key = "user"}, {header});
    return facts.session_id;
  };
  EXPECT_EQ(id_of("12345", std::nullopt), "12345");
  EXPECT_EQ(id_of("null", std::nullopt), std::nullopt);
  EXPECT_EQ(id_of(R"("sesi\u00f3n")", std::nullopt), "sesión");
  EXPECT_EQ(id_of("1", "sesión"), "sesiÃ³n");
  EXPECT_EQ(id_of("1", ""), "");
}

TEST(Session, ARingThatFollowedChangesAgreesWithANewOne) {
  const auto all = candidate_list(40);
  SessionRing followed;
  std::mt19937 random(7);
  for (int round = 0; round < 40; ++round) {
    std::vector<Candidate> some;
    std::ranges::sample(all, std::back_inserter(some), 1 + random() % 20, random);
    const Candidates candidates(some);
    SessionRing fresh;
    followed.add(candidates);
    fresh.add(candidates);
    for (int id = 0; id < 50; ++id) {
      ASSERT_EQ(followed.choose(std::to_string(id), candidates),
                fresh.choose(std::to_string(id), candidates));
    }
  }
}

TEST(Session, WithoutAnIdTakesTheLeastLoadedAndRotatesTies) {
  PolicyUnderTest placement("session", candidate_list(3), {.session_key = "user"});
  placement.add_load(0, 8);
  EXPECT_EQ(place_many(placement, 4), (Slots{1, 2, 1, 2}));
}

TEST(Priority, UrgentRequestsTakeTheLeastLoadedAndLeaveTheTurnAlone) {
  PolicyUnderTest placement("priority", candidate_list(3));
  placement.add_load(0);
  EXPECT_EQ(placement.place(), 0);
  EXPECT_EQ(place_many(placement, 2, R"("priority":-1)"), (Slots{1, 1}));
  EXPECT_EQ(place_many(placement, 3, R"("priority":0)"), (Slots{1, 2, 0}));
  EXPECT_TRUE(placement.decide(request_with(R"("n":1)")).forwards_priority);
}

TEST(Priority, ComesFromTheHeaderThenTheBodyThenTheDefault) {
  const auto priority_of = [](const std::string& value, std::optional<std::string_view> header) {
    RequestFacts facts;
    fill_facts(facts, request_with(R"("p":)" + value), "m", {.priority = true},
               {.priority_field = "p", .priority_default = 9}, {.priority = header});
    return facts.priority;
  };
  EXPECT_EQ(priority_of("2", "-1"), -1);
  EXPECT_EQ(priority_of("2", "high"), 2);
  EXPECT_EQ(priority_of("null", std::nullopt), 9);
}

TEST(Priority, TheThresholdFollowsTheDefaultUnlessItIsSet) {
  const Request request = request_with(R"("priority":4)");
  PolicyUnderTest following("priority", candidate_list(2), {.priority_default = 5});
  EXPECT_EQ(following.decide(request).reason, "urgent");
  PolicyUnderTest set("priority", candidate_list(2),
                      {.priority_default = 5, .priority_threshold = 4});
  EXPECT_EQ(set.decide(request).reason, "round_robin");
}

class Disaggregated : public testing::Test {
 protected:
  const PolicySettings settings_{.prefill_model_labels = {"p", "p2"}, .decode_model_labels = {"d"}};
  const std::vector<Candidate> all_{candidate(0, "d"), candidate(1, "p"), candidate(2, "d"),
                                    candidate(3, "p2"), candidate(4, "pd")};
  const Request chat_ = request_with(R"("prompt":"one")");
  PolicyUnderTest placement_{"disaggregated_prefill", all_, settings_};
};

TEST_F(Disaggregated, ChoosesPrefillByCacheAndDecodeByLoad) {
  const Decision first = placement_.decide(chat_);
  EXPECT_EQ(first.prefill_engine, 1);
  EXPECT_EQ(first.engine, 0);
  EXPECT_EQ(first.handoff, Handoff::shared_cache);
  placement_.add_load(1);
  placement_.add_load(2);
  const Decision repeat = placement_.decide(chat_);
  EXPECT_EQ(repeat.prefill_engine, 1);
  EXPECT_EQ(repeat.engine, 0);
  EXPECT_EQ(placement_.decide(request_with(R"("prompt":"two")")).prefill_engine, 3);
}

TEST_F(Disaggregated, ReplacesOneLegWithoutNeedingTheOtherRole) {
  PolicyUnderTest placement("disaggregated_prefill_orchestrated", {all_[3]}, settings_);
  const Decision prefill = placement.decide(chat_, {}, Stage::prefill);
  EXPECT_EQ(prefill.engine, 3);
  EXPECT_EQ(prefill.prefill_engine, std::nullopt);
  EXPECT_EQ(prefill.handoff, Handoff::orchestrated);
  EXPECT_EQ(placement.decide(chat_).kind, Decision::Kind::no_decode_engine);
  placement.engines = {all_[2], all_[4]};
  EXPECT_EQ(placement.decide(chat_, {}, Stage::decode).engine, 2);
  EXPECT_EQ(placement.decide(chat_).kind, Decision::Kind::no_prefill_engine);
}

TEST_F(Disaggregated, WhatCannotBeSplitTakesOneLeg) {
  const Request embedding = request_with(R"("input":"a")", "/v1/embeddings");
  placement_.add_load(0);
  EXPECT_EQ(placement_.decide(embedding).engine, 2);
  EXPECT_EQ(placement_.decide(embedding).prefill_engine, std::nullopt);
  placement_.engines = {all_[4]};
  EXPECT_EQ(placement_.decide(embedding).engine, 4);
}

}  // namespace
}  // namespace warmroute
