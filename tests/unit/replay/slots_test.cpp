// Engines with few places in their batch, or few slots for LoRA adapters.

#include <gtest/gtest.h>

#include "replay/runs.h"
#include "simulation/replay/workloads.h"

namespace warmroute::replay {
namespace {

// Each user sends one request after another.
Trace users(uint64_t count, uint64_t turns) {
  Trace trace;
  for (uint64_t i = 0; i < count * turns; ++i) {
    trace.requests.push_back({.arrival_s = 0.01 * static_cast<double>(i),
                              .prompt_tokens = 200,
                              .output_tokens = static_cast<uint32_t>(60 + i * 37 % 80),
                              .turn_id = i + 1,
                              .follows = i < count ? 0 : i + 1 - count});
  }
  return trace;
}

TEST(BatchLimit, TheBacklogWaitsAtTheRouterNoEngineIdlesAndAnUrgentRequestGoesFirst) {
  for (double silent_share : {0.0, 0.5, 1.0}) {
    Trace trace = users(120, 15);
    silence_share(trace, silent_share);
    trace.requests.push_back(
        {.arrival_s = 50, .prompt_tokens = 200, .output_tokens = 9, .priority = -100});
    Scenario scenario = engines(2, {.max_running = 8});
    const PolicyRun holding = run("auto", trace, scenario);
    scenario.queue.max_requests = 0;
    const PolicyRun eager = run("auto", trace, scenario);
    EXPECT_LT(holding.outcomes.back().first_token_s, 1) << silent_share;
    EXPECT_GT(std::ranges::max(holding.outcomes, {}, &RequestOutcome::held_s).held_s, 3);
    const Yardstick busy{.from_s = 5, .until_s = 55};
    EXPECT_GT(summarize(trace, holding.outcomes, busy).per_second,
              0.98 * summarize(trace, eager.outcomes, busy).per_second);
  }
}

TEST(BatchLimit, NoneIsImaginedOnEnginesThatHaveRoom) {
  for (double silent_share : {0, 1}) {
    Trace trace = users(120, 30);
    silence_share(trace, silent_share);
    Scenario scenario = engines(2, {.speed = 0.5});
    scenario.scrape_interval = std::chrono::seconds(1);
    const PolicyRun result = run("auto", trace, scenario);
    EXPECT_LT(std::ranges::max(result.outcomes, {}, &RequestOutcome::held_s).held_s, 0.2);
  }
}

Trace adapter_requests(uint64_t adapters, size_t count, double gap_s) {
  Trace trace;
  for (size_t i = 0; i < count; ++i) {
    add_request(trace, static_cast<double>(i) * gap_s, 0, 0, 1, 100);
    trace.requests.back().adapter = 1 + (i + i / 5) % adapters;
  }
  return trace;
}

TEST(Adapters, StayWhereTheyAreUnderLightLoad) {
  const Trace trace = adapter_requests(4, 48, 2);
  EXPECT_EQ(run("auto", trace, engines(2, {.adapter_slots = 2})).summary.adapter_loads, 4);
}

TEST(Adapters, OneThatHasAllTheRequestsGetsEveryEngine) {
  const PolicyRun result =
      run("auto", adapter_requests(1, 800, 0.05), engines(4, {.adapter_slots = 2}));
  for (uint32_t engine = 0; engine < 4; ++engine) {
    EXPECT_GT(std::ranges::count(result.outcomes, engine, &RequestOutcome::engine), 100);
  }
}

TEST(Adapters, AreAllServedWhenEverySlotIsBusy) {
  const Summary summary =
      run("auto", adapter_requests(12, 600, 0.2), engines(2, {.adapter_slots = 2})).summary;
  EXPECT_EQ(summary.rejected, 0);
  EXPECT_LT(summary.ttft_p50_s, 1);
}

TEST(Adapters, AreLoadedFarLessOftenThanInRoundRobin) {
  const Trace trace = generate_workload("adapters", 4, 1);
  const Scenario scenario = engines(4, {.adapter_slots = 8});
  EXPECT_LT(4 * run("auto", trace, scenario).summary.adapter_loads,
            run("roundrobin", trace, scenario).summary.adapter_loads);
}

}  // namespace
}  // namespace warmroute::replay
