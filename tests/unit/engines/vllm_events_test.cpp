#include <gtest/gtest.h>

#include <random>

#include "engines/events/event_address.h"
#include "engines/events/event_applier.h"
#include "support/indexed_fleet.h"
#include "support/vectors.h"

namespace warmroute {
namespace {

struct Publisher {
  uint32_t matched(const TokenList& tokens, std::string_view model = "m",
                   std::string_view salt = "") {
    return kv.matched(tokens, model, salt).front();
  }
  bool publish(const std::vector<Json>& events) { return applier.apply(to_msgpack({1.5, events})); }

  IndexedFleet kv{engine_specs(1, {{"m"}, {.name = "sql-lora", .parent = "m"}})};
  EventApplier applier{*kv.index, kv.fleet.snapshot()->members[0].engine, 0};
};

std::vector<Json> recorded_streams() {
  std::vector<Json> streams = load_vectors("vllm-kv-events-array")["streams"];
  for (const Json& stream :
       load_vectors("vllm-kv-events-map")["streams"].get<std::vector<Json>>()) {
    streams.push_back(stream);
  }
  return streams;
}

std::string payload_of(const Json& message) { return from_hex(message["frames_hex"][2]); }

void check_after(const Json& message, const TokenList& prompt, Publisher& engine) {
  std::string meaning = message["meaning"];
  const Json& event = message["events"][0];
  // The window's state is kept only at the end of the fourth block.
  uint32_t held = meaning.starts_with("sliding-window")        ? 16
                  : meaning.starts_with("five blocks")         ? 20
                  : meaning.starts_with("the sixth and fifth") ? 16
                  : meaning.starts_with("prefix cache reset")  ? 0
                                                               : 24;
  EXPECT_EQ(engine.matched(prompt), held);
  if (meaning.find("LoRA") != std::string::npos) {
    EXPECT_EQ(engine.matched(prompt, "sql-lora"), event.contains("lora_name") ? 8 : 0);
  } else if (meaning.find("cache_salt") != std::string::npos) {
    EXPECT_EQ(engine.matched(prompt, "m", "tenant-a"), event.contains("extra_keys") ? 8 : 0);
    EXPECT_EQ(engine.matched(prompt, "m", "tenant-b"), 0);
  } else if (meaning.starts_with("an image")) {
    EXPECT_EQ(engine.matched(event["token_ids"]), 0);
  }
}

TEST(VllmEvents, EveryRecordedReleaseIsFollowed) {
  std::vector<Json> streams = recorded_streams();
  ASSERT_EQ(streams.size(), 9);
  for (const Json& stream : streams) {
    Publisher engine;
    TokenList prompt = stream["messages"][0]["events"][0]["token_ids"];
    prompt = prompt + TokenList{9, 10, 11, 12};
    for (const Json& message : stream["messages"]) {
      SCOPED_TRACE(stream["vllm"].dump() + message["meaning"].dump());
      EXPECT_TRUE(engine.applier.apply(payload_of(message)));
      check_after(message, prompt, engine);
    }
  }
}

TEST(VllmEvents, TruncatedPayloadsAreRefusedAndDamagedOnesDoNoLastingHarm) {
  std::mt19937 random(1);
  Publisher engine;
  for (const Json& stream : recorded_streams()) {
    for (const Json& message : stream["messages"]) {
      std::string payload = payload_of(message);
      for (size_t length = 0; length < payload.size(); ++length) {
        ASSERT_FALSE(engine.applier.apply(payload.substr(0, length)));
        std::string damaged = payload;
        damaged[length] = static_cast<char>(random());
        engine.applier.apply(damaged);
      }
    }
  }
  engine.applier.reset();
  EXPECT_EQ(engine.kv.index->blocks_held(engine.kv.engine(0)), BlocksHeld{});
}

Json stored(const Json& members = Json::object()) {
  Json event = {{"type", "BlockStored"},
                {"block_hashes", {1, 2}},
                {"token_ids", tokens_from(0, 8)},
                {"block_size", 4}};
  event.update(members);
  return event;
}

Json removed(const Json& members = Json::object()) {
  Json event = {{"type", "BlockRemoved"}, {"block_hashes", {2}}};
  event.update(members);
  return event;
}

const TokenList kPrompt = tokens_from(0, 8);

TEST(VllmEvents, AMalformedEventDoesNotTakeTheOthersWithIt) {
  for (const Json& bad :
       {stored({{"block_size", 0}}), stored({{"token_ids", "abc"}}), stored({{"token_ids", {1}}}),
        removed({{"block_hashes", nullptr}}), Json(7), Json::array()}) {
    Publisher engine;
    EXPECT_FALSE(engine.publish({bad, stored(), bad, removed()})) << bad;
    EXPECT_EQ(engine.matched(kPrompt), 4) << bad;
  }
}

TEST(VllmEvents, UnknownTypesKeysAndTrailingItemsAreNoFault) {
  Publisher engine;
  EXPECT_TRUE(engine.publish({{{"type", "BlockPainted"}},
                              {"BlockPainted", "red"},
                              stored({{"colour", {{"a", 1}}}}),
                              {"BlockRemoved", {2}, "GPU", nullptr, "more"}}));
  EXPECT_EQ(engine.matched(kPrompt), 4);
}

TEST(VllmEvents, EachTierIsCountedApart) {
  Publisher engine;
  Json names_only = {{"medium", "CPU"}, {"token_ids", Json::array()}, {"block_size", 0}};
  engine.publish({stored(), stored(names_only), stored({{"medium", "STORAGE"}}), removed(),
                  removed({{"medium", "CPU"}})});
  EXPECT_EQ(engine.matched(kPrompt), 8);
  EXPECT_EQ(engine.kv.details[0].gpu_tokens, 4);
  engine.publish({removed({{"medium", "STORAGE"}})});
  EXPECT_EQ(engine.matched(kPrompt), 4);
}

TEST(VllmEvents, OnlyAFullAttentionGroupIsIndexed) {
  Publisher engine;
  engine.publish({stored({{"group_idx", 0}, {"kv_cache_spec_kind", "sliding_window"}})});
  EXPECT_FALSE(engine.applier.is_usable());
  engine.publish({stored({{"group_idx", 1}, {"kv_cache_spec_kind", "full_attention"}}),
                  stored({{"group_idx", 2}, {"kv_cache_spec_kind", "full_attention"}}),
                  removed({{"group_idx", 0}})});
  EXPECT_TRUE(engine.applier.is_usable());
  EXPECT_EQ(engine.matched(kPrompt), 8);
  engine.publish({removed({{"group_idx", 1}})});
  EXPECT_EQ(engine.matched(kPrompt), 4);
}

TEST(VllmEvents, TextBeforeAnImageStillMatches) {
  Publisher engine;
  Json image = Json::array({Json::array({"9f86", 0})});
  engine.publish({stored({{"extra_keys", {nullptr, image}}})});
  EXPECT_EQ(engine.matched(kPrompt), 4);
}

TEST(EventAddress, IsAHostAndOneOrTwoPorts) {
  EXPECT_EQ(parse_event_address("tcp://a:5557"), (EventAddress{"a", 5557}));
  EXPECT_EQ(parse_event_address("tcp://[::1]:5557/5558"), (EventAddress{"::1", 5557, 5558}));
  for (const char* text :
       {"a:1", "tcp://a", "tcp://[::1]", "tcp://*:1", "tcp://a:1/b", "tcp://a:0"}) {
    EXPECT_FALSE(parse_event_address(text)) << text;
  }
}

}  // namespace
}  // namespace warmroute
