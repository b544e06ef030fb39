// The policy's behaviour, in virtual time.

#include <gtest/gtest.h>

#include "placement/auto/engine.h"
#include "replay/runs.h"
#include "simulation/replay/workloads.h"

namespace warmroute::replay {
namespace {

using namespace automatic;
using namespace std::chrono_literals;

size_t count_held(const PolicyRun& result) {
  return std::ranges::count_if(result.outcomes, [](const auto& each) { return each.held_s > 0; });
}

TEST(Auto, SendsATurnWhereItsHistoryIsWithOrWithoutEventsAndTokens) {
  Trace trace;
  for (uint32_t turn = 0; turn < 3; ++turn) {
    for (uint32_t chat = 0; chat < 5; ++chat)
      add_request(trace, turn * 5 + chat, chat, 8 + turn, 0);
  }
  for (auto [events, tokens] : {std::pair{true, true}, {false, true}, {false, false}}) {
    Scenario scenario = engines(4);
    scenario.kv_events = events;
    scenario.tokenizer = tokens;
    EXPECT_DOUBLE_EQ(run("auto", trace, scenario).summary.hit_rate, 17.0 / 27);
  }
}

TEST(Auto, SpreadsAHotPrefixAndCountsItsMemoryOnce) {
  Trace trace;
  for (int i = 0; i < 400; ++i) add_request(trace, i * 0.05, 1, 32, 1, 200);
  const PolicyRun result = run("auto", trace, engines(4, {.kv_capacity_tokens = 60'000}));
  for (uint32_t engine = 0; engine < 4; ++engine) {
    EXPECT_GT(std::ranges::count(result.outcomes, engine, &RequestOutcome::engine), 50);
  }
  EXPECT_LT(result.summary.ttft_p50_s, 0.1);
}

TEST(Auto, CopiesAPopularPrefixToEveryEngineEarly) {
  Trace trace = generate_workload("hot-prefix", 16, 1);
  trace.requests.resize(200);
  const PolicyRun result = run("auto", trace, engines(16));
  for (uint32_t engine = 0; engine < 16; ++engine) {
    EXPECT_GT(std::ranges::count(result.outcomes, engine, &RequestOutcome::engine), 0);
  }
}

TEST(Auto, KeepsChatsInPlaceOnEnginesFarSlowerThanItsFirstGuess) {
  Trace trace{.block_tokens = 32};
  for (uint32_t turn = 0; turn < 3; ++turn) {
    for (uint32_t chat = 0; chat < 3; ++chat)
      add_request(trace, (turn * 3 + chat) * 10, chat, 6 + turn, 0, 12);
  }
  silence_share(trace, 1);
  EXPECT_DOUBLE_EQ(run("auto", trace, engines(2, {.speed = 0.1})).summary.hit_rate, 13.0 / 21);
}

TEST(Auto, AShortChatStaysOnItsIdleEngineThoughAnotherIsFaster) {
  Trace trace{.block_tokens = 32};
  for (uint32_t i = 0; i < 300; ++i) add_request(trace, i * 10, i / 2, 6 + i % 2, 0, 200);
  Scenario scenario = engines(2);
  scenario.engines[0].speed = 0.5;
  EXPECT_DOUBLE_EQ(run("auto", trace, scenario).summary.hit_rate, 6.0 / 13);
}

TEST(Auto, LearnsWhichEngineIsSlowEvenIfNothingStreams) {
  for (double silent_share : {0, 1}) {
    Trace trace;
    for (int i = 0; i < 200; ++i) add_request(trace, i * 3, 0, 0, 2 + i % 7, 20 + i % 30);
    silence_share(trace, silent_share);
    Scenario scenario = engines(2);
    scenario.engines[0].speed = 0.5;
    // Each request finds both engines idle, so only their speed tells them apart.
    EXPECT_LT(std::ranges::count(run("auto", trace, scenario).outcomes, 0, &RequestOutcome::engine),
              30);
  }
}

TEST(Auto, SpreadsLightLoadOverEnginesOfNearlyEqualSpeed) {
  Trace trace;
  for (int i = 0; i < 1800; ++i) trace.requests.push_back({i * 0.01, 30, 40});
  Scenario scenario = engines(9);
  for (size_t i = 0; i < 9; ++i) scenario.engines[i].speed = 1 + 0.015 * i;
  const PolicyRun result = run("auto", trace, scenario);
  for (uint32_t engine = 0; engine < 9; ++engine) {
    EXPECT_GT(std::ranges::count(result.outcomes, engine, &RequestOutcome::engine), 100);
  }
}

TEST(Auto, KeepsTryingAnEngineThatItThinksSlow) {
  Trace trace;
  for (int i = 0; i < 200; ++i) add_request(trace, i * 3, 0, 0, 2, 20);
  Scenario scenario = engines(2);
  scenario.engines[0].speed = 0.5;
  const PolicyRun result = run("auto", trace, scenario);
  EXPECT_GE(std::ranges::count(std::span(result.outcomes).last(100), 0, &RequestOutcome::engine),
            5);
}

TEST(Auto, HoldsNothingWhileAnEngineIsFree) {
  Trace trace;
  for (int i = 0; i < 300; ++i) add_request(trace, i * 0.2, 0, 0, 1 + i % 20);
  EXPECT_EQ(count_held(run("auto", trace, engines(4))), 0);
}

TEST(Auto, UnderOverloadHoldingKeepsMoreInTheSloAndRejectsNone) {
  for (double silent_share : {0, 1}) {
    Trace trace = generate_workload("no-reuse", 2, 1);
    trace.requests.resize(600);
    silence_share(trace, silent_share);
    Scenario scenario = engines(2);
    scenario.speedup = 2;
    const PolicyRun holding = run("auto", trace, scenario);
    scenario.queue.max_requests = 0;
    const PolicyRun eager = run("auto", trace, scenario);
    EXPECT_EQ(holding.summary.rejected, 0);
    EXPECT_GT(holding.summary.in_slo, eager.summary.in_slo + 0.2);
    EXPECT_LT(holding.summary.e2e_mean_s, eager.summary.e2e_mean_s);
  }
}

TEST(Auto, SmallRequestsDoNotKeepAnUrgentLargeOneFromMemory) {
  auto wait_of_large_s = [](int64_t priority) {
    Trace trace;
    for (int i = 0; i < 600; ++i) add_request(trace, i * 0.1, 0, 0, i == 100 ? 30 : 2, 100);
    trace.requests[100].priority = priority;
    return run("auto", trace, engines(1, {.kv_capacity_tokens = 20'000})).outcomes[100].held_s;
  };
  EXPECT_LT(wait_of_large_s(-1), 2);
  EXPECT_LT(wait_of_large_s(0), 35);
}

TEST(Auto, APromptThatCanNeverFitIsNotHeldAndHoldsUpNobody) {
  Trace trace;
  for (int i = 0; i < 300; ++i) add_request(trace, i * 0.3, 0, 0, i == 200 ? 2000 : 2, 200);
  const PolicyRun result = run("auto", trace, engines(1));
  EXPECT_EQ(result.summary.rejected, 1);
  EXPECT_EQ(count_held(result), 0);
}

TEST(Timing, LearnsTheRatesOfAModelFarFromItsFirstGuess) {
  const Rates real{0.05, 0.04, 3e-7, 2e-4, 5e-9};
  Timing timing;
  Slowness slowness;
  EXPECT_FALSE(timing.is_trusted());
  for (int i = 0; i < 300; ++i) {
    const Span span{i % 2 == 0 ? 1.5 : i % 97, 4000.0 * (i % 41),
                    Prefill::of(700 * (1 + i % 53), 0)};
    timing.observe(span,
                   real.latency + span.steps * real.step_s(span.mean_context_tokens) +
                       real.prefill_s(span.prefill),
                   slowness);
  }
  const Prefill prompt = Prefill::of(20'000, 0);
  EXPECT_NEAR(timing.rates(slowness).prefill_s(prompt) / real.prefill_s(prompt), 1, 0.05);
  EXPECT_NEAR(timing.rates(slowness).step_s(80'000) / real.step_s(80'000), 1, 0.1);
  EXPECT_TRUE(timing.is_trusted());
}

TEST(Backlog, DrainsInSilenceAndIsCorrectedByAReply) {
  const Rates rates{.prefill_token = 0.001, .prefill_pair = 0};
  const TimePoint start;
  Backlog backlog;
  backlog.add({1000}, rates, start);
  const Prefill first = backlog.sent();
  backlog.add({2000}, rates, start);
  EXPECT_NEAR(backlog.seconds(start + 2s), 1, 1e-6);
  EXPECT_EQ(backlog.seconds(start + 4s), 0);
  backlog.reach(first, rates, start + 4s);
  EXPECT_NEAR(backlog.seconds(start + 4s), 2, 1e-6);
}

TEST(EngineEstimate, TakesItsSizeFromUsageWhereNoneIsStatedOrFarMoreFits) {
  for (auto [stated, expected] : {std::pair{0, 20'000}, {19'000, 19'000}, {5'000, 20'000}}) {
    const auto engine = std::make_shared<Engine>("http://engine", "id", 0);
    engine->set_report(EngineReport{.scraped_at = TimePoint(1s),
                                    .running = 1,
                                    .kv_usage = 0.5,
                                    .kv_capacity_tokens = static_cast<uint64_t>(stated)});
    EngineEstimate estimate;
    estimate.requests = 1;
    estimate.prompts.add({}, 10'000);
    estimate.read_report(*engine, TimePoint(1s));
    EXPECT_EQ(estimate.capacity_tokens, expected);
  }
}

}  // namespace
}  // namespace warmroute::replay
