#include <gtest/gtest.h>

#include "engines/lmcache/registry.h"
#include "support/indexed_fleet.h"
#include "support/vectors.h"

namespace warmroute::lmcache {
namespace {

using namespace std::chrono_literals;
using Matched = std::vector<uint32_t>;

struct Lmcache : testing::Test {
  Lmcache() {
    kv.fleet.observe([this](const SharedSnapshot& snapshot) { registry.follow(snapshot); });
  }

  std::string receive_bytes(const std::string& payload, const Origin& origin = {"192.0.2.1"},
                            std::string_view heartbeat_url = "") {
    Result<Message> message = decode(payload);
    EXPECT_TRUE(message) << message.error();
    return message ? registry.handle(*message, origin, heartbeat_url, kv.now).value_or("") : "";
  }

  // Plays a recorded exchange, and expects the recorded reply byte for byte.
  void play(size_t number, std::string_view heartbeat_url = "") {
    const Json& item = recorded["messages"][number];
    SCOPED_TRACE(item["meaning"].dump());
    if (!item.contains("request")) {
      for (const Json& frame : item["frames_hex"]) receive_bytes(from_hex(frame));
      return;
    }
    EXPECT_EQ(receive_bytes(from_hex(item["request"]["frames_hex"][2]), {}, heartbeat_url),
              from_hex(item["reply"]["frames_hex"][2]));
  }

  Json say(const char* type, const char* instance, Json members, const Origin& origin = {}) {
    members.update({{"type", type}, {"instance_id", instance}});
    members.emplace("worker_id", 0);
    std::string reply = receive_bytes(members.dump(), origin);
    return reply.empty() ? Json() : Json::from_msgpack(reply);
  }

  void admit_first_chunk(const char* instance, const Origin& origin = {}, int worker = 0) {
    say("KVAdmitMsg", instance, {{"key", kFirstKey}, {"location", "cpu"}, {"worker_id", worker}},
        origin);
  }

  uint32_t held_by_recorded_worker() { return kv.matched(prompt)[4]; }

  static constexpr int64_t kFirstKey = 694249863990489895;
  const Json recorded = load_vectors("lmcache-controller-frames");
  const TokenList prompt = load_vectors("lmcache-hash-builtin")["tokens"]["long"];
  IndexedFleet kv{engine_specs(5)};
  Registry registry{*kv.index, 30s};
};

TEST_F(Lmcache, FollowsAWorkerThatSendsOneMessageForEachKey) {
  play(0);
  play(1);
  EXPECT_EQ(held_by_recorded_worker(), prompt.size());
  play(2);
  EXPECT_EQ(held_by_recorded_worker(), 512);
}

TEST_F(Lmcache, FollowsAWorkerThatSendsBatches) {
  for (size_t number : {3, 4, 5, 6, 7}) play(number);
  EXPECT_EQ(held_by_recorded_worker(), 256);
  play(20);
  EXPECT_EQ(held_by_recorded_worker(), 0);
}

TEST_F(Lmcache, FollowsAWorkerThatWaitsForReplies) {
  play(8, "10.0.0.2:9002");
  for (size_t number : {9, 10, 11}) play(number);
  EXPECT_EQ(held_by_recorded_worker(), 256);
  play(19);
  EXPECT_EQ(kv.index->blocks_held(kv.engine(4)).lmcache_chunks, 4);
  play(8, "10.0.0.2:9002");
  EXPECT_EQ(held_by_recorded_worker(), 0);
}

TEST_F(Lmcache, AnUnknownWorkersHeartbeatLeadsToAFullSync) {
  for (size_t number : {12, 11, 13, 14, 15, 16, 17}) play(number);
  EXPECT_EQ(held_by_recorded_worker(), 512);
  play(13);
  EXPECT_EQ(held_by_recorded_worker(), 0);
}

TEST_F(Lmcache, ASyncThatWeKnowNothingOfDoesNotKeepAWorkerFrozen) {
  EXPECT_EQ(say("FullSyncStartMsg", "x", {{"sync_id", "s"}, {"batch_count", 1}})["accepted"],
            false);
  EXPECT_EQ(say("FullSyncStatusMsg", "x", {{"sync_id", "s"}})["can_exit_freeze"], true);
}

TEST_F(Lmcache, AChunkIsHeldWhileAnyRankHasIt) {
  for (int worker : {0, 1}) {
    say("RegisterMsg", "a", {{"ip", "10.0.0.1"}, {"worker_id", worker}});
    admit_first_chunk("a", {}, worker);
    admit_first_chunk("a", {}, worker);
  }
  for (int worker : {0, 1}) {
    EXPECT_EQ(kv.matched(prompt)[0], 256);
    say("KVEvictMsg", "a", {{"key", kFirstKey}, {"location", "cpu"}, {"worker_id", worker}});
  }
  EXPECT_EQ(kv.matched(prompt)[0], 0);
}

TEST_F(Lmcache, ReplicasWithOneInstanceIdAreToldApartByTheirAddress) {
  say("RegisterMsg", "same", {{"ip", "10.0.0.1"}}, {"10.0.0.1", 1});
  say("RegisterMsg", "same", {{"ip", "10.0.0.2"}}, {"10.0.0.2", 2});
  admit_first_chunk("same", {"10.0.0.2", 3});
  admit_first_chunk("same", {"10.0.0.3", 4});
  admit_first_chunk("unknown", {"10.0.0.4", 5});
  EXPECT_EQ(kv.matched(prompt), (Matched{0, 256, 0, 0, 0}));
  EXPECT_EQ(registry.unattributed_messages(), 2);
}

TEST_F(Lmcache, EnginesOnOneIpNeedTheirInstancesNamed) {
  std::vector<EngineSpec> specs = {{.url = "http://localhost:1", .models = {{"m"}}},
                                   {.url = "http://127.0.0.1:2", .models = {{"m"}}}};
  kv.fleet.set_membership({specs});
  say("RegisterMsg", "b", {{"ip", "127.0.0.1"}});
  admit_first_chunk("b");
  EXPECT_EQ(std::ranges::max(kv.matched(prompt)), 0);
  EXPECT_EQ(registry.status().at(0).state, FeedState::ambiguous);
  specs[1].lmcache_instance = "b";
  kv.fleet.set_membership({specs});
  EXPECT_EQ(kv.matched(prompt)[kv.engine(0).slot], 0);
  EXPECT_EQ(kv.matched(prompt)[kv.engine(1).slot], 256);
}

TEST_F(Lmcache, TheNewestInstanceOfAnEngineIsTheLiveOne) {
  say("RegisterMsg", "old", {{"ip", "10.0.0.1"}});
  admit_first_chunk("old");
  kv.send(0, prompt);
  say("RegisterMsg", "new", {{"ip", "10.0.0.1"}});
  EXPECT_EQ(kv.matched(prompt)[0], 0);
}

TEST_F(Lmcache, ChunksWaitForAnEngineThatIsNotReadyYet) {
  say("RegisterMsg", "a", {{"ip", "10.0.0.6"}});
  admit_first_chunk("a");
  for (int round = 0; round < 2; ++round) {
    kv.fleet.set_membership({engine_specs(6)});
    EXPECT_EQ(kv.matched(prompt)[kv.engine(5).slot], 256);
    kv.fleet.set_membership({engine_specs(5)});
  }
}

TEST_F(Lmcache, AWorkerNamedAfterItsPodIsFollowedWithoutRegistering) {
  kv.fleet.set_membership({{{.url = "http://10.0.0.9:8000", .name = "pod-0", .models = {{"m"}}}}});
  admit_first_chunk("pod-0", {"10.0.0.9"});
  EXPECT_EQ(kv.matched(prompt)[kv.engine(0).slot], 256);
  EXPECT_EQ(say("HeartbeatMsg", "pod-0", {{"ip", "10.0.0.9"}})["commands"].size(), 1);
}

TEST_F(Lmcache, ADeadPodsChunksDoNotPassToTheNextPodOnItsIp) {
  EngineSpec pod{.url = "http://10.0.0.9:8000", .name = "old", .models = {{"m"}}};
  kv.fleet.set_membership({{pod}});
  say("RegisterMsg", "a", {{"ip", "10.0.0.9"}});
  admit_first_chunk("a");
  ASSERT_TRUE(kv.index->is_fed(kv.engine(0)));
  pod.name = "new";
  kv.fleet.set_membership({{pod}});
  EXPECT_FALSE(kv.index->is_fed(kv.engine(0)));
  EXPECT_EQ(kv.index->blocks_held(kv.engine(0)), BlocksHeld{});
}

TEST_F(Lmcache, OnlyAWorkerThatSendsHeartbeatsCanFallSilent) {
  say("HeartbeatMsg", "a", {{"ip", "10.0.0.1"}});
  say("RegisterMsg", "b", {{"ip", "10.0.0.2"}});
  admit_first_chunk("a");
  admit_first_chunk("b");
  registry.drop_silent_workers(kv.now + 31s);
  EXPECT_EQ(kv.matched(prompt), (Matched{256, 256, 0, 0, 0}));
  registry.drop_silent_workers(kv.now + 5h);
  EXPECT_EQ(kv.matched(prompt), (Matched{0, 256, 0, 0, 0}));
}

TEST_F(Lmcache, APeerOfAnotherModelIsNotOffered) {
  std::vector<EngineSpec> specs = engine_specs(3);
  specs[2].models = {{"other"}};
  kv.fleet.set_membership({specs});
  say("RegisterMsg", "a", {{"ip", "10.0.0.1"}, {"peer_init_url", "10.0.0.1:30"}});
  say("RegisterMsg", "b", {{"ip", "10.0.0.2"}});
  say("RegisterMsg", "c", {{"ip", "10.0.0.3"}});
  admit_first_chunk("a");
  auto holder_for = [&](const char* asker) {
    return say("BatchedP2PLookupMsg", asker, {{"hashes", {kFirstKey}}})["layout_info"][0][0];
  };
  EXPECT_EQ(holder_for("a"), "");
  EXPECT_EQ(holder_for("b"), "a");
  EXPECT_EQ(holder_for("c"), "");
}

TEST_F(Lmcache, AMalformedMessageIsRefusedWithItsCause) {
  EXPECT_EQ(decode(R"({"type":"KVEvictMsg","instance_id":"a"})").error(), "KVEvictMsg has no key");
  EXPECT_EQ(decode(R"({"type":"KVEvictMsg","key":"1"})").error(), "the field key cannot be read");
  EXPECT_EQ(decode(R"({"type":"Other"})").error(), "the type 'Other' is not known");
  EXPECT_EQ(decode("{").error(), "the message is not valid JSON");
  std::string batch = from_hex(recorded["messages"][4]["frames_hex"][0]);
  for (size_t length = 0; length < batch.size(); ++length) {
    EXPECT_FALSE(decode(batch.substr(0, length)));
  }
}

}  // namespace
}  // namespace warmroute::lmcache
