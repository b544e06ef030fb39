#include <gtest/gtest.h>

#include "engines/events/event_applier.h"
#include "engines/sglang/reports.h"
#include "support/indexed_fleet.h"
#include "support/vectors.h"

namespace warmroute {
namespace {

struct SglangPublisher {
  static std::vector<EngineSpec> specs() {
    std::vector<EngineSpec> one = engine_specs(1);
    one[0].traits.kind = EngineKind::sglang;
    return one;
  }
  static Json stored(const Json& members = Json::object()) {
    Json event = {{"type", "BlockStored"},
                  {"block_hashes", {-5, 6}},
                  {"token_ids", {1, 2}},
                  {"block_size", 1}};
    event.update(members);
    return event;
  }

  bool publish(const std::vector<Json>& events) { return applier.apply(to_msgpack({1.5, events})); }
  uint32_t matched(std::string_view salt = "") { return kv.matched({1, 2, 3}, "m", salt)[0]; }

  IndexedFleet kv{specs()};
  EventApplier applier{*kv.index, kv.fleet.snapshot()->members[0].engine, 0};
};

TEST(SglangEvents, HaveTheSaltInOneOfThreePlaces) {
  const Json events[] = {
      SglangPublisher::stored({{"cache_salt", "a"}}),
      SglangPublisher::stored({{"cache_salt", "internal"}, {"request_cache_salt", "a"}}),
      {"BlockStored", {-5, 6}, nullptr, {1, 2}, 1, nullptr, "GPU", {{"cache_salt", "a"}}}};
  for (const Json& event : events) {
    SglangPublisher engine;
    EXPECT_TRUE(engine.publish({event}));
    EXPECT_EQ(engine.matched("a"), 2) << event;
    EXPECT_EQ(engine.matched(), 0);
  }
}

TEST(SglangEvents, MayPairEachTokenWithTheNext) {
  SglangPublisher engine;
  EXPECT_TRUE(engine.publish({SglangPublisher::stored({{"token_ids", {{1, 2}, {2, 3}}}})}));
  EXPECT_EQ(engine.matched(), 2);
  // Another next token gives the same block a second name.
  engine.publish(
      {SglangPublisher::stored({{"block_hashes", {-5, 7}}, {"token_ids", {{1, 2}, {2, 9}}}})});
  for (auto [name, left] : {std::pair(7, 2), {6, 1}}) {
    engine.publish({{{"type", "BlockRemoved"}, {"block_hashes", {name}}}});
    EXPECT_EQ(engine.matched(), left);
  }
  EXPECT_FALSE(engine.publish({SglangPublisher::stored({{"token_ids", {{1, 2}, {2}}}})}));
}

TEST(SglangEvents, OfAStorageBackendAreSkippedAndAClearEmptiesEveryTier) {
  SglangPublisher engine;
  engine.publish({SglangPublisher::stored({{"medium", "EXTERNAL"}, {"ownership", "store"}})});
  EXPECT_EQ(engine.matched(), 0);
  engine.publish({SglangPublisher::stored({{"medium", "CPU_PINNED"}})});
  EXPECT_EQ(engine.matched(), 2);
  engine.publish({{{"type", "AllBlocksCleared"}}});
  EXPECT_EQ(engine.matched(), 0);
}

TEST(SglangMetrics, AddDataParallelRanksAndNothingElse) {
  const EngineReport report = sglang::parse_metrics(R"(
sglang:num_running_reqs{dp_rank="0",priority="",tp_rank="0"} 3
sglang:num_running_reqs{dp_rank="0",priority="7",tp_rank="0"} 3
sglang:num_running_reqs{dp_rank="0",priority="",tp_rank="1"} 3
sglang:num_running_reqs{dp_rank="1",priority="",tp_rank="2"} 4
sglang:page_size{dp_rank="0",tp_rank="0"} 1
sglang:prompt_tokens_total{is_streaming="true"} 60
sglang:prompt_tokens_total{is_streaming="false"} 40
sglang:cached_tokens_total{cache_source="device"} 25
)");
  EXPECT_EQ(report.running, 7);
  EXPECT_EQ(report.prefix_cache_hit_rate, 0.25);
  EXPECT_EQ(report.block_tokens, 16);
  EXPECT_FALSE(report.waiting || report.kv_usage || report.progress);
}

TEST(SglangInfo, GivesEachRankItsPortsAndRefusesWhatIsNoPort) {
  EngineTraits traits;
  sglang::read_server_info(JsonValue(R"({"dp_size":1,"attn_dp_size":2,"kv_events":{"dp_size":2,
      "endpoint_port_base":5557,"replay_endpoint_port_base":6000}})"),
                           "h", traits);
  EXPECT_EQ(traits.ranks, 2);
  EXPECT_EQ(traits.event_sources,
            (std::vector<EventAddress>{{"h", 5557, 6000}, {"h", 5558, 6001}}));
  sglang::read_server_info(JsonValue(R"({"kv_events":{"dp_size":2,"endpoint_port_base":65535}})"),
                           "h", traits);
  EXPECT_TRUE(traits.event_sources.empty());
}

}  // namespace
}  // namespace warmroute
