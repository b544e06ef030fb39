#include <gtest/gtest.h>

#include <set>

#include "replay/runs.h"
#include "simulation/replay/workloads.h"

namespace warmroute::replay {
namespace {

const std::string kGoodLine =
    R"({"timestamp": 1000, "input_length": 600, "output_length": 5, "hash_ids": [7, 8]})";

std::string error_of(const std::string& text) { return parse_trace(text, "t.jsonl", 512).error(); }

TEST(Trace, SortsByTimeAndKeepsTheOrderOfEqualTimes) {
  const Trace trace = *parse_trace(
      "\xEF\xBB\xBF"
      R"({"timestamp": 3500.0, "input_length": 1, "output_length": 0, "hash_ids": []})"
      "\r\n\r\n" +
          kGoodLine + "\n" +
          R"({"timestamp": 1000, "input_length": 9, "output_length": 1, "hash_ids": [-1], )"
          R"("stream": false, "priority": -2})",
      "t", 512);
  ASSERT_EQ(trace.requests.size(), 3);
  EXPECT_EQ(trace.requests[0].block_ids, (std::vector<uint64_t>{7, 8}));
  EXPECT_FALSE(trace.requests[1].streaming);
  EXPECT_EQ(trace.requests[1].priority, -2);
  EXPECT_EQ(trace.requests[2].arrival_s, 2.5);
  EXPECT_EQ(trace.requests[2].output_tokens, 1);
}

TEST(Trace, NamesTheLineAndTheMistake) {
  auto with = [](std::string_view from, std::string_view to) {
    std::string line = kGoodLine;
    return error_of(kGoodLine + "\n\n" + line.replace(line.find(from), from.size(), to));
  };
  EXPECT_EQ(with("}", ""), "t.jsonl:3: this is not a JSON object");
  EXPECT_EQ(with("timestamp", "time"), R"(t.jsonl:3: "timestamp" is missing)");
  EXPECT_EQ(with("600", "-1"),
            R"(t.jsonl:3: "input_length" must be a number from 0 to 1000000000)");
  EXPECT_EQ(with("5", "5.5"), R"(t.jsonl:3: "output_length" must be a whole number)");
  EXPECT_EQ(with("8]", "\"8\"]"), R"(t.jsonl:3: "hash_ids" must be an array of integers)");
  EXPECT_EQ(with("}", R"(, "stream": 1})"), R"(t.jsonl:3: "stream" must be true or false)");
  EXPECT_NE(with("8]", "8, 9]").find("--block-tokens"), std::string::npos);
  EXPECT_NE(with("1000", "1e14").find("over a year"), std::string::npos);
  EXPECT_EQ(error_of(" \n"), "t.jsonl has no requests");
}

TEST(Trace, SpreadsABurstUntilTheNextTimestamp) {
  Trace trace;
  for (double arrival_s : {0, 0, 0, 3}) add_request(trace, arrival_s, 0, 0, 1);
  spread_bursts(trace);
  for (size_t i = 0; i < 4; ++i) EXPECT_DOUBLE_EQ(trace.requests[i].arrival_s, i);
}

TEST(Replay, ReportsTheModelsTimesAndHits) {
  Trace trace;
  add_request(trace, 0, 1, 4, 0, 11);
  add_request(trace, 10, 1, 4, 4, 1);
  const PolicyRun result = run("roundrobin", trace, engines(1));
  EXPECT_NEAR(result.outcomes[0].first_token_s, 0.0156 + 0.043, 0.0005);
  EXPECT_NEAR(result.outcomes[0].last_token_s, 0.0156 + 0.043 + 10 * 0.00586, 0.0005);
  EXPECT_DOUBLE_EQ(result.summary.hit_rate, 4.0 / 12);
  EXPECT_EQ(result.summary.in_slo, 1);
}

TEST(Replay, ARejectedOrSlowRequestIsOutsideTheSlo) {
  Trace trace;
  for (int i = 0; i < 4; ++i) add_request(trace, 0, 0, 0, 1, 11);
  const Summary summary = summarize(trace, std::vector<RequestOutcome>{{false, 0, 0, 0, 2, 2.49},
                                                                       {false, 0, 0, 0, 2.1, 2.2},
                                                                       {false, 0, 0, 0, 0.1, 0.61},
                                                                       {true}});
  EXPECT_EQ(summary.in_slo, 0.25);
  EXPECT_EQ(summary.rejected, 1);
  EXPECT_DOUBLE_EQ(summary.ttft_mean_s, 1.4);
}

TEST(Replay, EveryPolicyGivesTheSameFiguresTwice) {
  const Trace trace = generate_workload("chat", 1, 3);
  Scenario scenario = engines(3);
  scenario.speedup = 6;
  for (const Contender& each : contenders()) {
    if (each.policy.name.starts_with("disaggregated")) {
      EXPECT_FALSE(simulate(trace, scenario, each));
      continue;
    }
    const std::vector once = {run(each.policy.name, trace, scenario)};
    const std::vector again = {run(each.policy.name, trace, scenario)};
    EXPECT_EQ(json_text(once), json_text(again));
    EXPECT_EQ(once[0].summary.rejected, 0) << each.policy.name;
  }
}

std::vector<uint32_t> engines_chosen(std::string_view policy, const Trace& trace,
                                     const Scenario& scenario = engines(2)) {
  std::vector<uint32_t> chosen;
  for (const RequestOutcome& outcome : run(policy, trace, scenario).outcomes) {
    chosen.push_back(outcome.engine);
  }
  return chosen;
}

// Whether a prompt goes where its first `shared` of ten blocks are, though that engine is busy.
bool follows_cache(std::string_view policy, uint32_t shared) {
  Trace trace;
  add_request(trace, 0, 1, 10, 0, 5000);
  add_request(trace, 1, 1, shared, 10 - shared);
  const auto chosen = engines_chosen(policy, trace);
  return chosen[0] == chosen[1];
}

TEST(Rivals, SglangFollowsAMatchAboveThirtyPercent) {
  EXPECT_FALSE(follows_cache("sglang", 3));
  EXPECT_TRUE(follows_cache("sglang", 4));
}

TEST(Rivals, SglangSpillsOnlyPastAGapOfSixtyFour) {
  Trace trace;
  for (int i = 0; i < 66; ++i) add_request(trace, 0, 1, 2, 0);
  const auto chosen = engines_chosen("sglang", trace);
  EXPECT_EQ(std::ranges::count(chosen, chosen[0]), 65);
}

TEST(Rivals, LmetricMultipliesPrefillByRequests) {
  EXPECT_FALSE(follows_cache("lmetric", 4));  // 6 x 2 against 10 x 1
  EXPECT_TRUE(follows_cache("lmetric", 6));
}

TEST(Rivals, DynamoCountsSharedActiveBlocksOnce) {
  EXPECT_FALSE(follows_cache("dynamo", 4));  // 6 + 16 against 10 + 10
  EXPECT_TRUE(follows_cache("dynamo", 6));
}

TEST(Rivals, DynamoScattersSiblingsUntilAnEventArrives) {
  Trace trace;
  add_request(trace, 0, 1, 10, 0);
  add_request(trace, 1, 1, 10, 0);
  Scenario late = engines(2);
  late.signal_delay = std::chrono::seconds(2);
  EXPECT_EQ(engines_chosen("dynamo", trace), (std::vector<uint32_t>{0, 0}));
  EXPECT_EQ(engines_chosen("dynamo", trace, late), (std::vector<uint32_t>{0, 1}));
}

TEST(Rivals, LlmdWeighsTheHitAgainstScrapedMemory) {
  for (auto [shared, engine] : {std::pair{3U, 1U}, {4U, 0U}}) {
    Trace trace;
    add_request(trace, 0, 1, 10, 0, 2000);
    add_request(trace, 1, 1, shared, 10 - shared);
    // 3 x 0.3 and 3 x 0.4, against 2 x a usage of 0.53.
    EXPECT_EQ(engines_chosen("llm-d", trace, engines(2, {.kv_capacity_tokens = 10'000}))[1],
              engine);
  }
}

TEST(Rivals, StickyStaysFromEightyPercentUntilEighteenSecondsOfPrefill) {
  auto stays = [](uint32_t shared, uint32_t queued_blocks) {
    Trace trace;
    add_request(trace, 0, 1, 10, queued_blocks);
    add_request(trace, 0.001, 1, shared, 10 - shared);
    const auto chosen = engines_chosen("sticky", trace);
    return chosen[0] == chosen[1];
  };
  EXPECT_FALSE(stays(7, 100));
  EXPECT_TRUE(stays(8, 540));
  EXPECT_FALSE(stays(8, 560));
}

TEST(Rivals, DualmapKeepsAPrefixOnTwoEnginesAndSplitsAHotOne) {
  auto engines_used = [](int one_in) {
    Trace trace;
    for (int i = 0; i < 400; ++i) add_request(trace, i, 1, i % one_in == one_in - 1 ? 1 : 0, 1);
    const auto chosen = engines_chosen("dualmap", trace, engines(8));
    std::set<uint32_t> used;
    for (int i = one_in - 1; i < 400; i += one_in) used.insert(chosen[i]);
    return used.size();
  };
  EXPECT_LE(engines_used(10), 2);
  EXPECT_GT(engines_used(2), 2);
}

}  // namespace
}  // namespace warmroute::replay
