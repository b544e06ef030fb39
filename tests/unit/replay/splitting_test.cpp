#include <gtest/gtest.h>

#include "runs.h"
#include "simulation/replay/workloads.h"

namespace warmroute::replay {
namespace {

Scenario with_roles(size_t prefill, size_t decode, const EngineProfile& profile = {}) {
  Scenario scenario = engines(prefill + decode, profile);
  scenario.prefill_engines = prefill;
  return scenario;
}

Trace cold_prompts(int count, uint32_t blocks) {
  Trace trace;
  for (int i = 0; i < count; ++i) add_request(trace, 5.0 * i, 0, 0, blocks);
  return trace;
}

TEST(Splitting, TheTransferTakesItsTimeForEachToken) {
  const Trace trace = cold_prompts(1, 20);
  auto first_token_s = [&](double token_us) {
    return run("disaggregated_prefill", trace, with_roles(1, 1, {.transfer_token_us = token_us}))
        .summary.ttft_mean_s;
  };
  EXPECT_NEAR(first_token_s(10) - first_token_s(0), 20 * 512 * 10e-6, 1e-6);
}

TEST(Splitting, EachRuleLeavesItsOwnShareOfTurnsToTheDecodeEngine) {
  Trace trace;
  for (uint32_t own_blocks : {8, 0, 1, 8})
    add_request(trace, 5.0 * trace.requests.size(), 1, 20, own_blocks);
  auto splits = [&](SplitRule::Kind kind) {
    Scenario scenario = with_roles(1, 1);
    scenario.split_rule.kind = kind;
    return run("dynamo", trace, scenario).summary.splits;
  };
  EXPECT_EQ(splits(SplitRule::Kind::always), 4);
  EXPECT_EQ(splits(SplitRule::Kind::llm_d), 3);
  EXPECT_EQ(splits(SplitRule::Kind::dynamo), 2);
}

TEST(Splitting, AutoLearnsThatASlowLinkIsNotWorthIt) {
  const Trace trace = cold_prompts(60, 20);
  EXPECT_EQ(run("auto", trace, with_roles(1, 2)).summary.splits, 60);
  EXPECT_LT(run("auto", trace, with_roles(1, 2, {.transfer_token_us = 200})).summary.splits, 15);
}

TEST(Splitting, AutoUsesDecodeEnginesWhenThePrefillEnginesAreFull) {
  const Trace trace = generate_workload("no-reuse", 4, 1);
  Scenario scenario = with_roles(1, 3);
  scenario.speedup = 0.8;
  const Summary ours = run("auto", trace, scenario).summary;
  EXPECT_GT(ours.splits, trace.requests.size() / 5);
  EXPECT_GT(ours.in_slo, 0.9);
  EXPECT_LT(run("disaggregated_prefill", trace, scenario).summary.in_slo, 0.5);
}

TEST(Splitting, NoRequestIsLostToAFailingEngineOfEitherRole) {
  const Trace trace = cold_prompts(40, 20);
  for (uint32_t engine : {0, 1}) {
    Scenario scenario = with_roles(1, 2);
    scenario.fault = {.kind = Fault::Kind::status_500, .engine = engine, .from = {}};
    EXPECT_EQ(run("auto", trace, scenario).summary.rejected, 0);
  }
}

}  // namespace
}  // namespace warmroute::replay
