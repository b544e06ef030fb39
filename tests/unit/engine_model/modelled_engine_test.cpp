#include "simulation/engine_model/modelled_engine.h"

#include <gtest/gtest.h>

#include <map>
#include <numeric>
#include <set>

namespace warmroute {
namespace {

class Bench : public ModelListener {
 public:
  explicit Bench(const EngineProfile& profile = {}) : engine(profile, *this) {}

  // Prompts with the same `text` share their start.
  bool add(uint64_t id, uint64_t text, uint32_t prompt, uint32_t output, int64_t priority = 0) {
    std::vector<uint64_t> hashes(prompt / engine.profile().block_tokens);
    std::iota(hashes.begin(), hashes.end(), text << 32);
    return engine.add({id, prompt, output, priority, hashes}, now);
  }
  void step() {
    now = engine.next_event();
    engine.advance(now);
  }
  void run() {
    while (engine.next_event() != kNever) step();
  }

  void on_tokens(std::span<const ModelledToken> tokens, TimePoint at) override {
    for (const ModelledToken& token : tokens) {
      times_ms[token.id].push_back(to_seconds(at.time_since_epoch()) * 1000);
      cached[token.id] = token.cached_tokens;
      if (token.last) finished.push_back(token.id);
    }
  }
  void on_stored(uint64_t, uint32_t first_block, std::span<const uint64_t> hashes,
                 TimePoint) override {
    EXPECT_EQ(hashes.front() & 0xffffffff, first_block);
    for (uint64_t hash : hashes) EXPECT_TRUE(held.insert(hash).second);
  }
  void on_removed(std::span<const uint64_t> hashes, TimePoint) override {
    for (uint64_t hash : hashes) EXPECT_EQ(held.erase(hash), 1);
  }
  void on_cleared(TimePoint) override { held.clear(); }

  ModelledEngine engine;
  TimePoint now;
  std::map<uint64_t, std::vector<double>> times_ms;
  std::map<uint64_t, uint32_t> cached;
  std::vector<uint64_t> finished;
  std::set<uint64_t> held;
};

TEST(ModelledEngine, ColdPromptsTakeTheTimesOfTheFormula) {
  for (auto [tokens, ms] : {std::pair{2048, 43}, {8192, 177}, {32768, 1071}}) {
    Bench bench({.request_us = 0});
    bench.add(1, 1, tokens, 1);
    bench.run();
    EXPECT_NEAR(bench.times_ms[1][0], ms, 0.6);
  }
}

TEST(ModelledEngine, GoesOnAfterAFreezeWithoutMakingUpTheTime) {
  Bench bench;
  bench.add(1, 1, 16, 3);
  bench.step();
  bench.engine.pause_until(kNever);
  EXPECT_EQ(bench.engine.next_event(), kNever);
  bench.engine.pause_until(TimePoint(std::chrono::seconds(9)));
  bench.run();
  EXPECT_EQ(bench.times_ms[1][0], 9000);
  EXPECT_NEAR(bench.times_ms[1][1], 9005.8, 0.1);
}

TEST(ModelledEngine, ItsSpeedChangesFromTheNextStep) {
  Bench bench;
  bench.add(1, 1, 16, 3);
  bench.step();
  bench.engine.set_speed(0.05);
  bench.run();
  EXPECT_NEAR(bench.times_ms[1][0], 21.6, 0.1);
  EXPECT_NEAR(bench.times_ms[1][1] - bench.times_ms[1][0], 115.2, 0.1);
}

TEST(ModelledEngine, DecodeStepsSlowWithTheBatchAndItsContext) {
  Bench bench;
  for (uint64_t id = 0; id < 64; ++id) bench.add(id, id, 2000, 40);
  bench.run();
  EXPECT_NEAR(bench.times_ms[0][30] - bench.times_ms[0][29], 12.6, 0.1);
}

TEST(ModelledEngine, SpeedScalesEveryTime) {
  Bench slow, fast({.speed = 2});
  for (Bench* bench : {&slow, &fast}) {
    bench->add(1, 1, 1000, 10);
    bench->run();
  }
  EXPECT_NEAR(slow.times_ms[1].back(), 2 * fast.times_ms[1].back(), 0.001);
}

TEST(ModelledEngine, ReusesAPrefixButAlwaysComputesTheLastToken) {
  Bench bench;
  bench.add(1, 7, 64, 1);
  bench.run();
  bench.add(2, 7, 64, 1);
  bench.add(3, 7, 100, 1);
  bench.run();
  EXPECT_EQ(bench.cached, (std::map<uint64_t, uint32_t>{{1, 0}, {2, 48}, {3, 64}}));
  EXPECT_EQ(bench.engine.counters().hit_tokens, 112);
  EXPECT_EQ(bench.engine.counters().queried_tokens, 228);
}

TEST(ModelledEngine, EvictsTheEndOfTheLeastRecentlyUsedPrompt) {
  Bench bench({.kv_capacity_tokens = 160});
  for (auto [id, text] : {std::pair{1, 1}, {2, 2}, {3, 3}, {4, 1}}) {
    bench.add(id, text, 64, 1);
    bench.run();
  }
  EXPECT_EQ(bench.cached[4], 32);
  EXPECT_EQ(bench.held.size(), 10);
}

TEST(ModelledEngine, PreemptsWhenMemoryRunsOutAndStillFinishesEverything) {
  Bench bench({.kv_capacity_tokens = 320});
  for (uint64_t id = 1; id <= 3; ++id) bench.add(id, id, 100, 100);
  bench.run();
  EXPECT_EQ(bench.finished, (std::vector<uint64_t>{1, 2, 3}));
  EXPECT_EQ(bench.times_ms[3].size(), 100);
  EXPECT_GT(bench.engine.counters().preemptions, 0);
  EXPECT_EQ(bench.engine.kv_usage(), 0);
}

TEST(ModelledEngine, UrgentRequestsGoFirst) {
  Bench bench({.max_running = 1});
  bench.add(1, 1, 10, 2, 5);
  bench.add(2, 2, 10, 2, -1);
  bench.run();
  EXPECT_EQ(bench.finished, (std::vector<uint64_t>{2, 1}));
}

TEST(ModelledEngine, AbortFreesMemoryAndAllowsAReset) {
  Bench bench;
  bench.add(1, 1, 100, 100);
  bench.step();
  EXPECT_FALSE(bench.engine.reset_cache(bench.now));
  bench.engine.abort(1);
  bench.run();
  EXPECT_TRUE(bench.times_ms.empty());
  EXPECT_EQ(bench.engine.kv_usage(), 0);
  EXPECT_TRUE(bench.engine.reset_cache(bench.now));
  EXPECT_TRUE(bench.held.empty());
}

TEST(ModelledEngine, RefusesARequestLargerThanItsMemory) {
  EXPECT_FALSE(Bench({.kv_capacity_tokens = 100}).add(1, 1, 90, 20));
}

}  // namespace
}  // namespace warmroute
