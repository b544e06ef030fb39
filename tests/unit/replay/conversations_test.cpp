// Clients that wait for each answer, on engines that cannot keep all of their conversations.

#include <gtest/gtest.h>

#include "replay/runs.h"
#include "simulation/replay/workloads.h"

namespace warmroute::replay {
namespace {

using namespace std::chrono_literals;

constexpr Yardstick kSteady{.from_s = 60, .until_s = 240};

Summary steady(std::string_view policy, const Trace& trace, const Scenario& scenario) {
  return summarize(trace, run(policy, trace, scenario).outcomes, kSteady);
}

TEST(ClosedLoop, ATurnIsSentAPauseAfterTheAnswerBeforeIt) {
  Trace trace{.block_tokens = 16};
  add_request(trace, 0, 1, 4, 0, 320);
  add_request(trace, 0.1, 1, 30, 0);
  add_request(trace, 0.2, 2, 4, 0);
  trace.requests[0].turn_id = trace.requests[1].follows = 7;
  trace.requests[1].pause_s = 3;
  trace.requests[2].follows = 99;
  const std::vector<RequestOutcome> outcomes = run("auto", trace, engines(1)).outcomes;
  EXPECT_NEAR(outcomes[1].arrived_s, outcomes[0].last_token_s + 3, 1e-6);
  EXPECT_EQ(outcomes[1].cached_tokens, (4 + 19) * 16);  // the answer too, but for its last token
  EXPECT_NEAR(outcomes[2].arrived_s, 0.2, 1e-6);
}

TEST(ClosedLoop, TurnsThatFollowEachOtherInACircleAreAllSent) {
  Trace trace;
  for (int i = 0; i < 2; ++i) add_request(trace, i, 1, 4, 0);
  trace.requests[0].turn_id = trace.requests[1].follows = 1;
  trace.requests[1].turn_id = trace.requests[0].follows = 2;
  EXPECT_EQ(run("auto", trace, engines(1)).summary.rejected, 0);
}

TEST(Conversations, TakingTurnsAtMemoryBeatsEvictingEachOtherWithOrWithoutTokens) {
  const Trace trace = generate_workload("busy-agents", 2, 1);
  for (bool tokenizer : {true, false}) {
    Scenario scenario = engines(2, {.kv_capacity_tokens = 380'000});
    scenario.tokenizer = tokenizer;
    const Summary kept = steady("auto", trace, scenario);
    scenario.tuning.keep_ratio = 1e6;
    EXPECT_GT(kept.per_second, 1.1 * steady("auto", trace, scenario).per_second);
    EXPECT_GT(kept.hit_rate, tokenizer ? 0.7 : 0.5);
    EXPECT_LT(kept.ttft_max_s, 75);
    EXPECT_EQ(kept.rejected, 0);
  }
}

TEST(Conversations, NoneWaitsWhileAllFit) {
  const Trace trace = generate_workload("busy-agents", 2, 1);
  EXPECT_LT(steady("auto", trace, engines(2, {.kv_capacity_tokens = 2'000'000})).ttft_p99_s, 5);
}

TEST(Conversations, APauseEndsBeforeTheQueuesTimeLimit) {
  Scenario scenario = engines(2);
  scenario.queue.max_wait = 30s;
  EXPECT_EQ(steady("auto", generate_workload("busy-agents", 2, 1), scenario).rejected, 0);
}

TEST(Conversations, ShortChatsAndUrgentAgentsAreNotPaused) {
  Trace trace = generate_workload("busy-agents", 2, 1);
  const size_t agents = trace.requests.size();
  for (uint32_t turn = 0; turn < 60; ++turn)
    add_request(trace, 100 + turn, 99 + turn / 2, 1 + turn % 2, 0);
  for (uint32_t turn = 0; turn < 5; ++turn) {
    add_request(trace, 150 + 4 * turn, 500, 40 + turn, 0);
    trace.requests.back().priority = -1;
  }
  const PolicyRun result = run("auto", trace, engines(2));
  EXPECT_GT(result.summary.ttft_max_s, 20);
  for (const RequestOutcome& outcome : std::span(result.outcomes).subspan(agents)) {
    EXPECT_LT(outcome.held_s, 10);
  }
}

}  // namespace
}  // namespace warmroute::replay
