#include "fleet/health.h"

#include <gtest/gtest.h>

namespace warmroute {
namespace {

using namespace std::chrono_literals;

void fail(EngineHealth& health, TimePoint now) {
  health.confirm(health.on_fault({"status 500"}, false, now), now);
}

// An engine that is offered every request, and is sick for the first thousand.
struct Course {
  int attempts_while_sick = 0;
  bool was_ejected = false;
  Duration time_to_return{};
};

Course run_course(Duration gap, bool is_busy, int requests = 1000) {
  EngineHealth health;
  Course course;
  TimePoint now;
  for (int i = 0; i < requests; ++i, now += gap) {
    if (!health.is_available() && !health.claim_trial(now)) continue;
    ++course.attempts_while_sick;
    is_busy ? health.on_busy(now) : fail(health, now);
  }
  course.was_ejected = health.ejection().has_value();
  for (; !health.claim_trial(now); now += gap) course.time_to_return += gap;
  health.on_success(now, now);
  EXPECT_TRUE(health.is_available() && !health.ejection());
  return course;
}

TEST(EngineHealth, ASickEngineGetsATrickleAndReturnsSoonAtAnyRate) {
  for (const bool is_busy : {false, true}) {
    for (const Duration gap : {Duration(100us), Duration(10ms), Duration(200ms)}) {
      const Course course = run_course(gap, is_busy, 200'000);
      EXPECT_LE(course.attempts_while_sick, 2010);
      EXPECT_LE(course.time_to_return, 20s);
      EXPECT_EQ(course.was_ejected, !is_busy);
    }
    const Course slow = run_course(1min, is_busy);
    EXPECT_NEAR(slow.attempts_while_sick, 250, 5);
    EXPECT_LE(slow.time_to_return, 4min);
    EXPECT_EQ(slow.was_ejected, !is_busy);
  }
}

TEST(EngineHealth, FaultsThatAreNotSettledRestAnEngineButDoNotEjectIt) {
  EngineHealth health;
  EngineHealth::Run run = 0;
  for (int i = 0; i < 3; ++i) run = health.on_fault({"status 500"}, false, {});
  EXPECT_FALSE(health.is_available() || health.ejection());
  EXPECT_FALSE(EngineHealth::are_all_available());
  health.withdraw(run, {});
  EXPECT_TRUE(health.is_available() && EngineHealth::are_all_available());
}

TEST(EngineHealth, ASuccessEndsTheRunAndALateConfirmationChangesNothing) {
  EngineHealth health;
  const EngineHealth::Run old = health.on_fault({"status 500"}, false, {});
  health.on_success({}, {});
  for (int i = 0; i < 3; ++i) health.on_fault({"status 500"}, false, {});
  health.confirm(old, {});
  EXPECT_FALSE(health.ejection());
}

TEST(EngineHealth, OldRequestsThatFinishDoNotBringADrainingEngineBack) {
  EngineHealth health;
  for (int i = 0; i < 3; ++i) fail(health, TimePoint(10s));
  health.on_success(TimePoint(9s), TimePoint(11s));
  EXPECT_TRUE(health.ejection());
  health.on_output(TimePoint(12s), TimePoint(13s));
  EXPECT_TRUE(health.is_available());
}

TEST(EngineHealth, AnEngineThatBreaksOffMustFinishItsTrial) {
  EngineHealth health;
  for (int i = 0; i < 3; ++i) health.confirm(health.on_fault({"a reset"}, true, {}), {});
  health.on_output(TimePoint(1s), TimePoint(2s));
  EXPECT_FALSE(health.is_available());
  health.on_success(TimePoint(1s), TimePoint(3s));
  EXPECT_TRUE(health.is_available());
}

}  // namespace
}  // namespace warmroute
