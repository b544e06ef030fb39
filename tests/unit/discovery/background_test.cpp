#include <gtest/gtest.h>

#include <array>

#include "discovery/health/ejector.h"
#include "discovery/keyed_tasks.h"
#include "support/run_on_loop.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

Task<> record_life(std::string name, std::string& events, Cancellation& stop) {
  events += "+" + name;
  co_await sleep_until(kNever, &stop);
  events += "-" + name;
}

TEST(KeyedTasks, RunsOneTaskForAsLongAsItsKeyStays) {
  run_on_loop([]() -> Task<> {
    std::string events;
    KeyedTasks tasks;
    for (std::vector<std::string> keys : {std::vector<std::string>{"a", "b", "a"}, {"b"}, {"b"}}) {
      tasks.keep(keys, [&](size_t index, Duration, Cancellation& stop) {
        return record_life(keys[index], events, stop);
      });
      co_await yield_to_loop();
    }
    EXPECT_EQ(events, "+a+b-a");
    co_await tasks.stop();
    EXPECT_EQ(events, "+a+b-a-b");
  });
}

TEST(NextTurn, SpreadsAFleetOverTheIntervalAndKeepsEachEnginesPace) {
  TimePoint now(1000s);
  std::array<int, 10> per_second{};
  for (int i = 0; i < 1000; ++i) {
    std::string url = "http://10.0.0.1:" + std::to_string(i);
    TimePoint turn = next_turn(url, 10s, now);
    ++per_second.at((turn - now - 1ns) / 1s);
    EXPECT_EQ(next_turn(url, 10s, turn + 20ms), turn + 10s);
  }
  for (int count : per_second) EXPECT_NEAR(count, 100, 40);
}

// A fleet on a closed loopback port, so that no probe brings an engine back.
struct Ejection {
  explicit Ejection(std::vector<std::vector<ServedModel>> models_by_engine) {
    Membership membership;
    for (auto& models : models_by_engine) {
      std::string url = "http://127.0.0.1:1/" + std::to_string(membership.engines.size());
      membership.engines.push_back({.url = url, .models = std::move(models)});
    }
    fleet.set_membership(std::move(membership));
  }

  Engine& engine(size_t index) const { return *fleet.snapshot()->members[index].engine; }

  // Whether the engine is out after that many failures.
  bool fail(size_t index, int times) {
    EngineHealth& health = engine(index).health;
    while (times-- > 0) health.confirm(health.on_fault({"a reset"}, false, {}), {});
    ejector.look();
    return fleet.snapshot()->members[index].ejected;
  }

  Fleet fleet;
  http::Resolver resolver;
  http::Client client{resolver};
  EngineAccess access{client};
  Ejector ejector{fleet, access};
};

const ServedModel kBase{.name = "base"};

TEST(Ejector, EjectsOnlyAfterFailuresInARow) {
  run_on_loop([]() -> Task<> {
    Ejection test({{kBase}, {kBase}});
    EXPECT_FALSE(test.fail(0, 2));
    test.engine(0).health.on_success({}, {});
    EXPECT_FALSE(test.fail(0, 2));
    EXPECT_TRUE(test.fail(0, 1));
    co_await test.ejector.stop();
  });
}

TEST(Ejector, SparesTheLastEngineOfAModelButNotOfAnAdapter) {
  run_on_loop([]() -> Task<> {
    Ejection test({{kBase, {.name = "sql", .parent = "base"}}, {kBase}});
    EXPECT_TRUE(test.fail(0, 3));
    EXPECT_FALSE(test.fail(1, 30));
    EXPECT_EQ(test.fleet.snapshot()->find_model("sql")->candidates->size(), 1);
    co_await test.ejector.stop();
  });
}

TEST(Ejector, AThresholdOfZeroNeverEjects) {
  run_on_loop([]() -> Task<> {
    Ejection test({{kBase}, {kBase}});
    test.engine(0).health.set_threshold(0);
    EXPECT_FALSE(test.fail(0, 30));
    co_await test.ejector.stop();
  });
}

}  // namespace
}  // namespace warmroute
