#include <gtest/gtest.h>

#include "cache_index/chunk_hash.h"
#include "support/indexed_fleet.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;
using Matched = std::vector<uint32_t>;

const TokenList kPrompt = tokens_from(1000, 1600);
const TokenList kOther = tokens_from(9000, 1600);

TokenList first(size_t count) { return tokens_from(1000, count); }

std::vector<uint64_t> name_of_block(size_t block) {
  return {IndexedFleet::names_of(kPrompt)[block]};
}

TEST(KvIndex, CreditsEachEngineWithItsOwnPrefixUpToTheFirstHole) {
  IndexedFleet kv(engine_specs(3));
  kv.announce(0, first(256));
  kv.announce(1, kPrompt);
  EXPECT_EQ(kv.matched(kPrompt), (Matched{256, 1600, 0}));
  EXPECT_EQ(kv.matched(first(100) + kOther), (Matched{96, 96, 0}));
  kv.index->remove(kv.engine(1), name_of_block(70));
  EXPECT_EQ(kv.matched(kPrompt), (Matched{256, 1120, 0}));
}

TEST(KvIndex, EnginesOfOneModelMayDifferInBlockSize) {
  IndexedFleet kv(engine_specs(3));
  kv.engine(2).set_report(EngineReport{.block_tokens = 64});
  kv.announce(0, kPrompt);
  kv.announce(1, kPrompt, {.block_tokens = 128});
  kv.send(2, kPrompt);
  EXPECT_EQ(kv.matched(first(250)), (Matched{240, 128, 192}));
}

TEST(KvIndex, APartialBlockIsSkipped) {
  IndexedFleet kv(engine_specs(1));
  kv.announce(0, first(32));
  kv.announce(0, kOther, {.block_tokens = 4});
  EXPECT_EQ(kv.index->blocks_held(kv.engine(0)).gpu, 2);
}

TEST(KvIndex, MatchesNeverCrossModelsAdaptersOrSalts) {
  IndexedFleet kv(engine_specs(3, {{"m"}, {.name = "sql", .parent = "m"}, {"other"}}));
  kv.announce(0, kPrompt);
  kv.announce(1, kPrompt, {.adapter = "sql"});
  kv.announce(2, kPrompt, {.cache_salt = "a"});
  EXPECT_EQ(kv.matched(kPrompt), (Matched{1600, 0, 0}));
  EXPECT_EQ(kv.matched(kPrompt, "sql"), (Matched{0, 1600, 0}));
  EXPECT_EQ(kv.matched(kPrompt, "m", "a"), (Matched{0, 0, 1600}));
  EXPECT_EQ(kv.matched(kPrompt, "m", "b"), (Matched{0, 0, 0}));
  EXPECT_EQ(kv.matched(kPrompt, "sql", "a"), (Matched{0, 0, 0}));
  EXPECT_EQ(kv.matched(kPrompt, "other"), (Matched{0, 0, 0}));
}

TEST(KvIndex, NamesOfTheSameWeightsShareTheirBlocks) {
  IndexedFleet kv(engine_specs(1, {{"m", "org/model"}, {"also", "org/model"}}));
  kv.announce(0, kPrompt);
  EXPECT_EQ(kv.matched(kPrompt, "m"), Matched{1600});
  EXPECT_EQ(kv.matched(kPrompt, "also"), Matched{1600});
}

TEST(KvIndex, AnEngineThatServesOnlyOneOfTheNamesMatchesToo) {
  std::vector<EngineSpec> specs = engine_specs(2, {{"m", "org/model"}});
  specs[0].models.push_back({"also", "org/model"});
  IndexedFleet kv(specs);
  for (size_t i : {0, 1}) kv.announce(i, kPrompt);
  EXPECT_EQ(kv.matched(kPrompt), (Matched{1600, 1600}));
}

TEST(KvIndex, ASaltOrAdapterThatEventsHideIsTakenFromThePromptSent) {
  IndexedFleet kv(engine_specs(2, {{"m"}, {.name = "sql", .parent = "m"}}));
  for (size_t i : {0, 1}) kv.index->set_events_live(kv.engine(i), true);
  kv.index->remember(kv.keys(kPrompt, "m", "a"), kv.engine(0), {}, kv.now);
  kv.index->remember(kv.keys(kPrompt, "sql"), kv.engine(0), {}, kv.now);
  kv.index->remember(kv.keys(kPrompt, "sql"), kv.engine(1), {}, kv.now);
  kv.announce(0, kPrompt, {.may_hide_salt = true});
  kv.announce(1, kPrompt, {.hides_adapter = true});
  kv.now += 1min;
  EXPECT_EQ(kv.matched(kPrompt), (Matched{0, 0}));
  EXPECT_EQ(kv.matched(kPrompt, "m", "a"), (Matched{1600, 0}));
  EXPECT_EQ(kv.matched(kPrompt, "sql"), (Matched{0, 1600}));
}

TEST(KvIndex, ATierThatNeverRemovesLosesItsOldestBlocks) {
  IndexedFleet kv(engine_specs(1), {.max_blocks = 1000});
  kv.announce(0, kPrompt);
  kv.announce(0, kPrompt, {.tier = Tier::storage});
  for (uint32_t i = 1; i <= 50; ++i)
    kv.announce(0, tokens_from(i * 10'000, 1600), {.tier = Tier::storage});
  EXPECT_LE(kv.index->blocks_held(kv.engine(0)).offloaded, 600);
  EXPECT_EQ(kv.matched(tokens_from(10'000, 1600)), Matched{0});
  EXPECT_EQ(kv.matched(tokens_from(500'000, 1600)), Matched{1600});
  // It was in use all along, and so its offloaded copy is still known.
  kv.index->remove(kv.engine(0), IndexedFleet::names_of(kPrompt));
  EXPECT_EQ(kv.matched(kPrompt), Matched{1600});
}

TEST(KvIndex, OffloadedBlocksGiveWayToAnotherEnginesGpuBlocks) {
  IndexedFleet kv(engine_specs(2), {.max_blocks = 1000});
  for (uint32_t i = 1; i <= 10; ++i)
    kv.announce(0, tokens_from(i * 10'000, 1600), {.tier = Tier::storage});
  for (uint32_t i = 1; i <= 10; ++i) kv.announce(1, tokens_from(i * 10'000 + 1, 1600));
  EXPECT_EQ(kv.index->blocks_held(kv.engine(1)).gpu, 1000);
}

TEST(KvIndex, OffloadedBlocksStillMatchButAreToldApart) {
  IndexedFleet kv(engine_specs(1));
  kv.announce(0, kPrompt);
  std::vector<uint64_t> names = IndexedFleet::names_of(kPrompt);
  kv.index->store(kv.engine(0), {.names = names, .tier = Tier::cpu});
  kv.index->remove(kv.engine(0), std::span(names).subspan(10));
  EXPECT_EQ(kv.matched(kPrompt), Matched{1600});
  EXPECT_EQ(kv.details[0].gpu_tokens, 160);
  kv.index->remove(kv.engine(0), name_of_block(20), Tier::cpu);
  EXPECT_EQ(kv.matched(kPrompt), Matched{320});
}

TEST(KvIndex, ALargerOffloadedBlockStandsForThoseThatEndAtItsName) {
  IndexedFleet kv(engine_specs(1));
  kv.announce(0, kPrompt);
  std::vector<uint64_t> names = IndexedFleet::names_of(kPrompt);
  std::vector<uint64_t> every_fifth;
  for (size_t i = 4; i < 80; i += 5) every_fifth.push_back(names[i]);
  kv.index->store(kv.engine(0), {.names = every_fifth, .block_tokens = 80, .tier = Tier::cpu});
  kv.index->remove(kv.engine(0), names);
  EXPECT_EQ(kv.matched(kPrompt), Matched{1280});
  kv.index->remove(kv.engine(0), every_fifth, Tier::cpu);
  EXPECT_EQ(kv.index->blocks_held(kv.engine(0)), BlocksHeld{});
}

TEST(KvIndex, NamesTheBestRankOnlyWhereRanksDiffer) {
  IndexedFleet kv(engine_specs(2));
  kv.engine(0).set_report(EngineReport{.ranks = 2});
  kv.announce(0, first(160), {.rank = 0});
  kv.announce(0, kPrompt, {.rank = 1});
  kv.announce(1, kPrompt, {.rank = 3});  // a server of its own for one rank of a deployment
  EXPECT_EQ(kv.matched(kPrompt), (Matched{1600, 1600}));
  EXPECT_EQ(kv.details[0].rank, 1);
  EXPECT_EQ(kv.details[1].rank, std::nullopt);
  EXPECT_EQ(kv.matched(first(160))[0], 160);
  EXPECT_EQ(kv.details[0].rank, std::nullopt);
  kv.index->clear(kv.engine(0), 1);
  EXPECT_EQ(kv.matched(kPrompt)[0], 160);
  EXPECT_EQ(kv.details[0].rank, 0);
}

TEST(KvIndex, AnEngineInAReusedSlotInheritsNothing) {
  IndexedFleet kv(engine_specs(1));
  kv.announce(0, kPrompt);
  kv.send(0, kOther);
  Engine stale(kv.engine(0).url, "id", 0);
  kv.fleet.set_membership({});
  kv.fleet.set_membership({{engine_specs(2).back()}});
  ASSERT_EQ(kv.engine(0).slot, 0);
  kv.index->remember(kv.keys(kPrompt), stale, {}, kv.now);
  EXPECT_EQ(kv.matched(kPrompt), Matched{0});
  EXPECT_EQ(kv.matched(kOther), Matched{0});
}

TEST(KvIndex, StopsGrowingAtItsBoundAndResumesWhenThereIsRoom) {
  IndexedFleet kv(engine_specs(1), {.max_blocks = 100});
  kv.announce(0, kPrompt);
  kv.announce(0, kOther);
  kv.send(0, kOther);
  EXPECT_EQ(kv.index->blocks_held(kv.engine(0)), BlocksHeld{.gpu = 100});
  kv.index->remove(kv.engine(0), IndexedFleet::names_of(kPrompt));
  kv.announce(0, kOther);
  EXPECT_EQ(kv.matched(kOther), Matched{1600});
}

TEST(KvIndex, ShortPromptsAreChargedForTheirRuns) {
  IndexedFleet kv(engine_specs(1), {.max_blocks = 1000});
  for (uint32_t i = 1; i <= 2000; ++i) kv.send(0, tokens_from(i * 100, 17));
  EXPECT_EQ(kv.index->blocks_held(kv.engine(0)).estimated, 200);
  EXPECT_EQ(kv.index->memory().used, kv.index->memory().limit);
  EXPECT_EQ(kv.matched(tokens_from(200'000, 17)), Matched{16});
}

TEST(KvIndex, TellsANextTurnFromASharedPrefix) {
  IndexedFleet kv(engine_specs(1));
  kv.send(0, first(800));
  Matched matched;
  auto is_next_turn = [&](const TokenList& tokens) {
    return kv.index->look_up(*kv.keys(tokens), kv.now, matched, kv.details);
  };
  EXPECT_TRUE(is_next_turn(kPrompt));
  EXPECT_FALSE(is_next_turn(first(800)));
  EXPECT_FALSE(is_next_turn(first(700) + kOther));
}

TEST(Estimates, WithNoFeedTheyAreAnLruOfTheEnginesSizeThatLosesTailsFirst) {
  IndexedFleet kv(engine_specs(1));
  kv.engine(0).set_report(EngineReport{.block_tokens = 16, .kv_capacity_tokens = 3200});
  kv.send(0, kPrompt);
  kv.send(0, kOther);
  kv.now += 1h;
  kv.send(0, first(160));
  kv.send(0, tokens_from(20'000, 1760));
  EXPECT_EQ(kv.matched(kPrompt), Matched{160});
  EXPECT_EQ(kv.matched(kOther), Matched{1280});
}

TEST(Estimates, APromptTooLongForTheEnginePushesNothingOut) {
  IndexedFleet kv(engine_specs(1), {.default_capacity_tokens = 2000});
  kv.send(0, kPrompt);
  kv.send(0, kOther + kOther);
  EXPECT_EQ(kv.matched(kPrompt), Matched{1600});
}

TEST(Estimates, ARestartOrSleepErasesThem) {
  IndexedFleet kv(engine_specs(3));
  for (size_t i : {0, 1, 2}) kv.send(i, kPrompt);
  kv.announce(1, kPrompt);
  kv.fleet.set_ejected(kv.engine(0).url, true);
  kv.fleet.set_asleep(kv.engine(1).url, true);
  EXPECT_EQ(kv.matched(kPrompt), (Matched{0, 0, 1600}));
}

struct BesideAFeed : testing::Test {
  BesideAFeed() { kv.index->set_events_live(kv.engine(0), true); }
  IndexedFleet kv{engine_specs(1)};
};

TEST_F(BesideAFeed, OnlyWhatAnEventConfirmsOutlastsItsLifetime) {
  kv.send(0, kPrompt);
  kv.announce(0, first(320));
  kv.now += 1s;
  EXPECT_EQ(kv.matched(kPrompt), Matched{1600});
  kv.now += 1s;
  EXPECT_EQ(kv.matched(kPrompt), Matched{320});
}

TEST_F(BesideAFeed, CachedTokensConfirmAPrefixThatNoEventNames) {
  kv.send(0, kPrompt);
  kv.index->confirm(kv.keys(kPrompt), kv.engine(0), 0, 800, {});
  kv.send(0, kPrompt);
  kv.now += 1h;
  EXPECT_EQ(kv.matched(kPrompt), Matched{800});
}

TEST_F(BesideAFeed, ARemovalOrClearErasesEstimatesToo) {
  kv.send(0, kPrompt);
  kv.announce(0, first(320));
  kv.index->confirm(kv.keys(kPrompt), kv.engine(0), 0, 320, {});
  kv.index->remove(kv.engine(0), name_of_block(5));
  EXPECT_EQ(kv.matched(kPrompt), Matched{80});
  kv.send(0, kOther);
  kv.index->clear(kv.engine(0));
  EXPECT_EQ(kv.matched(kOther), Matched{0});
}

TEST_F(BesideAFeed, ARanksRemovalErasesEstimatesThatNameNoRank) {
  kv.engine(0).set_report(EngineReport{.ranks = 2});
  kv.send(0, kPrompt);
  kv.announce(0, kPrompt, {.rank = 1}, 50);
  kv.index->confirm(kv.keys(kPrompt), kv.engine(0), 0, 1600, {});
  kv.index->remove(kv.engine(0), name_of_block(60), Tier::gpu, 1);
  EXPECT_EQ(kv.matched(kPrompt), Matched{960});
}

TEST_F(BesideAFeed, AHiddenSaltIsNotLostWithThePromptThatHadIt) {
  kv.index->remember(kv.keys(kPrompt, "m", "a"), kv.engine(0), {}, kv.now);
  for (int i = 0; i < 70; ++i) kv.send(0, tokens_from(1, 16));
  kv.announce(0, kPrompt, {.may_hide_salt = true});
  EXPECT_EQ(kv.matched(kPrompt), Matched{0});
}

TEST_F(BesideAFeed, BlocksAfterAPrefixCachedBeforeWeJoinedAreStillPlaced) {
  kv.send(0, kPrompt);
  kv.announce(0, kPrompt, {}, 50);
  // This one did not come through us, but its parent is now known.
  TokenList sibling = first(800) + kOther;
  kv.announce(0, sibling, {}, 50);
  kv.announce(0, kOther, {}, 50);
  kv.now += 1h;
  EXPECT_EQ(kv.matched(kPrompt), Matched{1600});
  EXPECT_EQ(kv.matched(sibling), Matched{2400});
  EXPECT_EQ(kv.matched(kOther), Matched{0});
  kv.index->remove(kv.engine(0), name_of_block(49));
  EXPECT_EQ(kv.matched(kPrompt), Matched{784});
}

TEST_F(BesideAFeed, BlocksThatCouldFollowTwoPrefixesAreNotPlaced) {
  kv.send(0, first(160) + kOther);
  kv.send(0, first(320) + kOther);
  kv.announce(0, first(160) + kOther, {}, 10);
  EXPECT_EQ(kv.index->blocks_held(kv.engine(0)).gpu, 0);
}

struct BesideLmcache : testing::Test {
  BesideLmcache() {
    for (size_t i : {0, 1}) kv.index->set_lmcache_live(kv.engine(i), true);
  }
  static std::vector<uint64_t> chunks_of(const TokenList& tokens, ChunkExtra extra = {},
                                         std::string_view seed = "123") {
    ChunkForm form{chunk_root(ChunkAlgorithm::builtin, seed), extra};
    return chunk_keys(ChunkAlgorithm::builtin, 256, {&form, 1}, tokens).front();
  }
  IndexedFleet kv{engine_specs(2, {{"m"}, {.name = "sql", .parent = "m"}})};
};

TEST_F(BesideLmcache, EveryHolderIsCreditedInWhicheverFormItHashes) {
  kv.index->admit_chunks(kv.engine(0), chunks_of(first(256), ChunkExtra::none));
  kv.index->admit_chunks(kv.engine(1), chunks_of(kPrompt, ChunkExtra::empty_tuple));
  EXPECT_EQ(kv.matched(kPrompt), (Matched{256, 1600}));
  kv.index->admit_chunks(kv.engine(0), chunks_of(first(512), ChunkExtra::empty_tuple));
  EXPECT_EQ(kv.matched(first(1599)), (Matched{512, 1536}));
  EXPECT_EQ(kv.matched(kPrompt, "sql"), (Matched{0, 0}));
  EXPECT_EQ(kv.matched(kPrompt, "m", "salt"), (Matched{0, 0}));
}

TEST_F(BesideLmcache, AnEvictionErasesTheEstimateToo) {
  kv.send(0, kPrompt);
  std::vector<uint64_t> chunks = chunks_of(kPrompt);
  kv.index->admit_chunks(kv.engine(0), chunks);
  kv.index->evict_chunks(kv.engine(0), std::span(chunks).subspan(2));
  EXPECT_EQ(kv.matched(kPrompt), (Matched{512, 0}));
}

TEST_F(BesideLmcache, KeysThatNeverMatchLeaveTheEngineToEstimates) {
  for (uint32_t i = 0; i < 5; ++i) {
    EXPECT_TRUE(kv.index->is_fed(kv.engine(0)));
    TokenList prompt = tokens_from(i, 512);
    kv.send(0, prompt);
    kv.index->admit_chunks(kv.engine(0), chunks_of(prompt, {}, "77"));
  }
  kv.send(0, kPrompt);
  kv.send(1, kPrompt);
  kv.now += 1h;
  EXPECT_EQ(kv.matched(kPrompt), (Matched{1600, 0}));
}

}  // namespace
}  // namespace warmroute
