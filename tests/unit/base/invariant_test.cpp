// Builds without a sanitizer check nothing, so they have none of these tests.
#ifdef WARMROUTE_SANITIZED

#include <gtest/gtest.h>

#include <thread>

#include "lib/async/task_group.h"
#include "support/run_on_loop.h"

#if __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#endif

namespace warmroute {
namespace {

Task<> wait_on(Wakeup& wakeup) { co_await wakeup.wait(); }

class InvariantDeathTest : public testing::Test {
  // The default style forks a process that may have threads.
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(InvariantDeathTest, AWakeupHasOneWaiter) {
  auto wait_twice = []() -> Task<> {
    Wakeup wakeup;
    TaskGroup group;
    group.spawn(wait_on(wakeup));
    co_await wakeup.wait(Clock::now());
  };
  EXPECT_DEATH(run_on_loop(wait_twice), "broken invariant: !wakeup_.has_waiter");
}

TEST_F(InvariantDeathTest, ATaskGroupIsJoinedBeforeItIsDestroyed) {
  auto leave_running = []() -> Task<> {
    Wakeup wakeup;
    TaskGroup group;
    group.spawn(wait_on(wakeup));
    co_return;
  };
  EXPECT_DEATH(run_on_loop(leave_running), "broken invariant: running_ == 0");
}

TEST_F(InvariantDeathTest, AWakeupIsNotifiedOnItsOwnLoop) {
  auto notify_from_another_loop = []() -> Task<> {
    Wakeup wakeup;
    TaskGroup group;
    group.spawn(wait_on(wakeup));
    std::thread([&] {
      const Loop other;
      wakeup.notify();
    }).join();
    co_await group.join(Clock::now());
  };
  EXPECT_DEATH(run_on_loop(notify_from_another_loop), "broken invariant: loop_.is_current");
}

TEST(Loop, AWaitSpoilsTheReadBuffer) {
  run_on_loop([]() -> Task<> {
    char* piece = Loop::current().read_buffer().data();
    piece[0] = 'x';
    for (int turn = 0; turn < 2; ++turn) co_await yield_to_loop();
#if __has_feature(address_sanitizer)
    EXPECT_TRUE(__asan_address_is_poisoned(piece));
#else
    EXPECT_NE(piece[0], 'x');
#endif
  });
}

}  // namespace
}  // namespace warmroute

#endif
