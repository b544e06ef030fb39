#include <gtest/gtest.h>

#include <random>
#include <set>

#include "support/indexed_fleet.h"

namespace warmroute {
namespace {

struct OneEngine : IndexedFleet {
  explicit OneEngine(size_t blocks)
      : IndexedFleet(engine_specs(1)), prompt(tokens_from(1, 16 * blocks)) {
    announce(0, prompt);
  }

  // Of a prompt that goes on after its first `blocks`.
  uint32_t hit(size_t blocks) {
    return matched(TokenList(prompt.begin(), prompt.begin() + 16 * blocks) + TokenList{0})[0] / 16;
  }
  GroupStates states(GroupStates shape, size_t first, size_t end) const {
    shape.names = std::span(names).subspan(first, end - first);
    return shape;
  }
  void offload(std::span<const uint64_t> last_blocks) const {
    index->store(engine(0), {.names = last_blocks, .tier = Tier::cpu});
  }

  const TokenList prompt;
  const std::vector<uint64_t> names = names_of(prompt);
};

constexpr GroupStates kWindow{.group = 1, .block_tokens = 16, .window_tokens = 128};
constexpr GroupStates kMamba{.group = 2, .block_tokens = 16};

TEST(HybridHits, EndWhereAWholeWindowIsKept) {
  OneEngine kv(375);
  kv.index->store_states(kv.engine(0), kv.states(kWindow, 367, 375));
  EXPECT_EQ(kv.hit(375), 375);
  EXPECT_EQ(kv.hit(374), 0);
  kv.index->store_states(kv.engine(0), kv.states(kWindow, 60, 70));
  EXPECT_EQ(kv.hit(187), 70);
  EXPECT_EQ(kv.hit(68), 68);
  kv.index->remove_states(kv.engine(0), kv.states(kWindow, 367, 368));
  EXPECT_EQ(kv.hit(375), 70);
  kv.index->clear_gpu(kv.engine(0));
  EXPECT_EQ(kv.index->memory().used, 0);
}

TEST(HybridHits, NeedEveryGroupAtOnePlace) {
  std::mt19937 random(1);
  OneEngine kv(200);
  std::set<size_t> windows, mambas;
  for (int step = 0; step < 600; ++step) {
    const bool is_window = random() % 4 != 0;
    const size_t block = random() % 200;
    std::set<size_t>& held = is_window ? windows : mambas;
    const GroupStates one = kv.states(is_window ? kWindow : kMamba, block, block + 1);
    if (held.insert(block).second) {
      kv.index->store_states(kv.engine(0), one);
    } else if (random() % 8 == 0) {
      held.erase(block);
      kv.index->remove_states(kv.engine(0), one);
    }
    if (windows.empty() || mambas.empty()) continue;
    auto can_end_at = [&](size_t end) {
      for (size_t each = end - std::min<size_t>(end, 8); each < end; ++each) {
        if (!windows.contains(each)) return false;
      }
      return mambas.contains(end - 1);
    };
    const size_t asked = 1 + random() % 200;
    size_t expected = asked;
    while (expected > 0 && !can_end_at(expected)) --expected;
    ASSERT_EQ(kv.hit(asked), expected) << step;
  }
}

TEST(OffloadedChunks, HaveTheSizeThatTheirSpacingShows) {
  OneEngine kv(64);
  for (size_t end = 64; end > 0; end -= 8) kv.offload(std::span(kv.names).subspan(end - 1, 1));
  kv.index->remove(kv.engine(0), kv.names);
  EXPECT_EQ(kv.hit(64), 64);
  EXPECT_EQ(kv.hit(23), 16);
  kv.index->remove(kv.engine(0), std::span(kv.names).subspan(39, 1), Tier::cpu);
  EXPECT_EQ(kv.hit(64), 32);
  EXPECT_EQ(kv.index->blocks_held(kv.engine(0)).offloaded, 56);
}

TEST(OffloadedChunks, ShareTheBlocksBeforeTheirPromptsPart) {
  OneEngine kv(16);
  const TokenList branch = tokens_from(1, 16 * 12) + tokens_from(9000, 16 * 4);
  kv.announce(0, branch, {}, 12);
  const std::vector<uint64_t> chunks = {kv.names[7], kv.names[15], kv.names_of(branch)[15]};
  kv.offload(chunks);
  kv.index->clear_gpu(kv.engine(0));
  kv.index->remove(kv.engine(0), std::span(chunks).last(1), Tier::cpu);
  EXPECT_EQ(kv.hit(16), 16);
  EXPECT_EQ(kv.matched(branch)[0], 16 * 8);
  kv.index->remove(kv.engine(0), chunks, Tier::cpu);
  EXPECT_EQ(kv.index->blocks_held(kv.engine(0)), BlocksHeld());
}

TEST(OffloadedChunks, OutlastTheEnginesSleep) {
  OneEngine kv(8);
  kv.offload(std::span(kv.names).first(4));
  kv.fleet.set_asleep(kv.engine(0).url, true);
  kv.fleet.set_asleep(kv.engine(0).url, false);
  EXPECT_EQ(kv.hit(8), 4);
  EXPECT_EQ(kv.details[0].gpu_tokens, 0);
}

TEST(OffloadedChunks, OfASaltedPromptAreNeverCreditedAsUnsalted) {
  IndexedFleet kv(engine_specs(1));
  const TokenList prompt = tokens_from(1, 512);
  kv.index->set_events_live(kv.engine(0), true);
  kv.index->remember(kv.keys(prompt, "m", "secret"), kv.engine(0), std::nullopt, kv.now);
  kv.announce(0, prompt, {.block_tokens = 256, .tier = Tier::cpu, .may_hide_salt = true});
  EXPECT_EQ(kv.matched(prompt)[0], 0);
}

TEST(AnnouncedBlocks, OfPartialPagesDoNotShutOutTheWholeOnes) {
  IndexedFleet kv(engine_specs(1));
  for (uint32_t size : {3, 5, 7}) kv.announce(0, tokens_from(900, size), {.block_tokens = size});
  kv.announce(0, tokens_from(1, 64));
  EXPECT_EQ(kv.matched(tokens_from(1, 64))[0], 64);
}

}  // namespace
}  // namespace warmroute
