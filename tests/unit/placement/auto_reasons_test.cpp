#include <gtest/gtest.h>

#include <deque>
#include <numeric>
#include <random>
#include <set>

#include "placement/decision_trace.h"
#include "placement/policies/prefix_index.h"
#include "placement/queue/scheduler.h"
#include "placement/table.h"
#include "support/indexed_fleet.h"

namespace warmroute {
namespace {

class AutoReasons : public testing::Test, protected IndexedFleet {
 protected:
  AutoReasons() : IndexedFleet(engine_specs(3)) {}

  std::shared_ptr<RequestFacts> facts_of(uint32_t prompt, uint32_t tokens) {
    return std::make_shared<RequestFacts>(
        RequestFacts{.generates = true,
                     .blocks = keys(tokens_from(prompt * 10'000, tokens)),
                     .prompt_tokens = tokens});
  }

  const SharedCandidates candidates = fleet.snapshot()->find_model("m")->candidates;
  const std::shared_ptr<Scheduler> scheduler = std::make_shared<Scheduler>(
      find_policy("auto")->make({PolicySettings(), std::make_shared<PrefixIndex>(1 << 20), index},
                                "m"),
      QueueSettings{.max_requests = 0}, std::make_shared<QueueLevel>());
};

TEST_F(AutoReasons, MaxTokensBoundsTheAnswerAndEachChoiceIsPriced) {
  for (uint32_t i = 0; i < 50; ++i) {
    Placement placement = scheduler->place(facts_of(i, 100), candidates, now);
    now += std::chrono::seconds(300);
    placement->answer.finish({Verdict::success, 100, 30'000}, now);
  }
  auto decode_cost = [&](std::optional<uint32_t> max_tokens, uint32_t choices) {
    const auto facts = facts_of(99, 5000);
    facts->max_tokens = max_tokens;
    facts->choices = choices;
    DecisionTrace trace;
    EXPECT_EQ(scheduler->dry_run(*facts, candidates, trace, now).room_at, TimePoint::min());
    return trace.rows[0].score.value().terms[2];
  };
  EXPECT_LT(500 * decode_cost(8, 1), decode_cost(std::nullopt, 1));
  EXPECT_GT(decode_cost(8, 100), 1.5 * decode_cost(8, 1));
}

TEST_F(AutoReasons, AreTrueAndTheTermsAddUpToTheCost) {
  std::mt19937 random(1);
  std::deque<Plan> running;
  std::set<std::string_view> reasons;
  for (size_t step = 0; step < 400; ++step) {
    const auto facts = facts_of(random() % 30, 64 << random() % 7);
    DecisionTrace trace;
    const Decision decision = scheduler->dry_run(*facts, candidates, trace, now);
    const DecisionTrace::Row& chosen = trace.rows[decision.engine];
    reasons.insert(decision.reason);
    EXPECT_EQ(trace.scale.value().terms.size(), Score::kMaxTerms);
    for (const DecisionTrace::Row& row : trace.rows) {
      const Score& score = row.score.value();
      EXPECT_NEAR(std::accumulate(score.terms.begin(), score.terms.end(), 0.0), score.value, 1e-9);
      EXPECT_TRUE(decision.reason != "least_loaded" || chosen.in_flight <= row.in_flight) << step;
      EXPECT_TRUE(decision.reason != "prefix" || chosen.cached >= row.cached) << step;
      EXPECT_TRUE(decision.reason != "lowest_cost" || chosen.score->value <= score.value) << step;
    }
    EXPECT_TRUE(decision.reason != "idle_turn" || chosen.in_flight == 0) << step;
    running.push_back(std::move(scheduler->place(facts, candidates, now).value()));
    now += std::chrono::milliseconds(20);
    for (; running.size() > step % 40 / 4; running.pop_front()) {
      running.front().answer.finish({.verdict = Verdict::success, .output_tokens = 10}, now);
    }
  }
  for (const char* reason : {"least_loaded", "lowest_cost", "prefix"})
    EXPECT_TRUE(reasons.contains(reason)) << reason;
}

TEST_F(AutoReasons, ALoadOfThreeOverALoadOfNoneIsNotCalledLeastLoaded) {
  announce(0, tokens_from(0, 3840));
  const Lease leases[] = {Lease(engine(0)), Lease(engine(0)), Lease(engine(0))};
  DecisionTrace trace;
  const Decision decision = scheduler->dry_run(*facts_of(0, 8000), candidates, trace, now);
  EXPECT_EQ(trace.rows[decision.engine].in_flight, 3);
  EXPECT_EQ(decision.reason, "lowest_cost");
}

}  // namespace
}  // namespace warmroute
