#include <gtest/gtest.h>

#include <future>
#include <stdexcept>

#include "lib/async/task_group.h"
#include "lib/async/worker_pool.h"
#include "support/run_on_loop.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

TEST(Loop, SleepNeverEndsEarly) {
  run_on_loop([]() -> Task<> {
    for (int i = 0; i < 5; ++i) {
      TimePoint deadline = Clock::now() + 1500us;
      EXPECT_TRUE(co_await sleep_until(deadline));
      EXPECT_GE(Clock::now(), deadline);
    }
  });
}

TEST(Loop, RethrowsWhatTheTaskThrew) {
  auto throws = []() -> Task<> {
    co_await yield_to_loop();
    throw std::runtime_error("from the task");
  };
  EXPECT_THROW(run_on_loop(throws), std::runtime_error);
}

TEST(TaskGroup, StopCancelsEveryWait) {
  run_on_loop([]() -> Task<> {
    TaskGroup group;
    int cancelled = 0;
    auto sleeper = [&]() -> Task<> { cancelled += !co_await sleep_for(1h, &group.cancellation()); };
    for (int i = 0; i < 3; ++i) group.spawn(sleeper());
    EXPECT_FALSE(co_await group.join(Clock::now() + 1ms));
    co_await group.stop();
    EXPECT_EQ(cancelled, 3);
  });
}

TEST(Wakeup, AnEarlierWaitsDeadlineDoesNotEndALaterWait) {
  run_on_loop([]() -> Task<> {
    Wakeup wakeup;
    Loop::current().inbox()->post([&] { wakeup.notify(); });
    co_await wakeup.wait(Clock::now() + 5ms);
    TimePoint deadline = Clock::now() + 20ms;
    EXPECT_EQ(co_await wakeup.wait(deadline), Woken::timed_out);
    EXPECT_GE(Clock::now(), deadline);
  });
}

TEST(WorkerPool, RunsJobsAndLetsTheCallerGiveUp) {
  run_on_loop([]() -> Task<> {
    std::promise<void> release;
    std::shared_future<void> released = release.get_future();
    WorkerPool pool("test", 1, 8);
    EXPECT_EQ(co_await pool.run([] { return 7; }), 7);
    auto stuck = [released] {
      released.wait();
      return 1;
    };
    EXPECT_EQ(co_await pool.run(stuck, Clock::now() + 5ms), std::nullopt);
    release.set_value();
    EXPECT_EQ(co_await pool.run([] { return 8; }), 8);
  });
}

TEST(WorkerPool, RefusesWorkPastItsBound) {
  WorkerPool pool("test", 0, 1);
  EXPECT_TRUE(pool.submit([] {}));
  EXPECT_FALSE(pool.submit([] {}));
}

}  // namespace
}  // namespace warmroute
