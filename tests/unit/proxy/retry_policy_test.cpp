#include "proxy/retry_policy.h"

#include <gtest/gtest.h>

namespace warmroute {
namespace {

using namespace std::chrono_literals;
using enum RetryPolicy::Ruling;

const Outcome kFault{.verdict = Verdict::engine_fault, .status = 500};
const Outcome kBusy{.verdict = Verdict::busy, .status = 503};
const Outcome kFreeze{.verdict = Verdict::engine_fault, .symptom = Symptom::freeze};

// The attempts for each request when every engine of four is busy.
double amplification(Duration gap) {
  constexpr int kRequests = 10'000;
  RetryBudget budget;
  TimePoint now;
  int attempts = 0;
  for (int i = 0; i < kRequests; ++i, now += gap) {
    RetryPolicy policy({}, &budget);
    for (int left = 4; left > 0; --left) {
      ++attempts;
      if (policy.after(kBusy, false, now) != retry) break;
    }
  }
  return static_cast<double>(attempts) / kRequests;
}

TEST(RetryBudget, AddsATenthToAnOverloadAndStopsNoRetryInLightTraffic) {
  EXPECT_NEAR(amplification(1ms), 1.1, 0.01);
  EXPECT_EQ(amplification(1min), 4);
}

TEST(RetryBudget, RetriesThatSucceedCostNothing) {
  RetryBudget budget;
  for (int i = 0; i < 10'000; ++i)
    ASSERT_EQ(RetryPolicy({}, &budget).after(kFault, false, {}), retry);
}

TEST(RetryBudget, NeverKeepsATrialFromBeingRetried) {
  RetryBudget budget;
  for (int i = 0; i < 100; ++i) budget.on_failed_retry({});
  EXPECT_EQ(RetryPolicy({}, &budget).after(kFault, false, {}), over_budget);
  EXPECT_EQ(RetryPolicy({}, &budget).after(kFault, true, {}), retry);
}

TEST(RetryPolicy, BusyRepliesDoNotUseUpTheRetryAfterAFault) {
  RetryPolicy policy({}, nullptr);
  EXPECT_EQ(policy.after(kBusy, false, {}), retry);
  EXPECT_EQ(policy.after(kFault, false, {}), retry);
  EXPECT_EQ(policy.after(kBusy, false, {}), retry);
  EXPECT_EQ(policy.after(kFault, false, {}), not_allowed);
}

TEST(RetryPolicy, ARequestLeavesOneFrozenEngineAndThenWaits) {
  RetryPolicy policy({}, nullptr);
  EXPECT_EQ(policy.after(kFault, false, {}), retry);
  EXPECT_TRUE(policy.may_leave_frozen_engine());
  EXPECT_EQ(policy.after(kFreeze, false, {}), retry);
  EXPECT_FALSE(policy.may_leave_frozen_engine());
  EXPECT_FALSE(RetryPolicy({.after_faults = 0}, nullptr).may_leave_frozen_engine());
  EXPECT_FALSE(RetryPolicy({.has_side_effects = true}, nullptr).may_leave_frozen_engine());
}

}  // namespace
}  // namespace warmroute
