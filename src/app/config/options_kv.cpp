#include <fmt/core.h>

#include "cache_index/python_encoding.h"
#include "engines/settings.h"
#include "lib/base/text.h"
#include "lib/flags/table.h"

namespace warmroute {
namespace {

flags::Value hash_seed(std::string& seed) {
  flags::Value value = flags::text(seed, "N");
  value.assign = [&seed](std::string_view text) -> flags::Parsed<> {
    int64_t number = parse_integer(text).value_or(-1);
    if (number < 0 || number > UINT32_MAX || text.size() > 10) {
      return flags::unreadable(fmt::format("'{}' is not a number from 0 to 4294967295", text));
    }
    seed = text;
    return {};
  };
  return value;
}

void add_index_options(flags::Table& table, KvSettings& settings) {
  table.section("KV index and events");
  table.add("kv-events-discovery",
            flags::choice(settings.events.asks_engines, {{"on", true}, {"off", false}}),
            "Whether to follow the KV events that engines say they publish, where no flag gives "
            "an address.");
  table
      .add("kv-events-port", flags::integer(settings.events.port, 1),
           "Port on each engine's host where it publishes KV events.")
      .default_is("the engines are asked");
  table.add("kv-events-replay-port", flags::integer(settings.events.replay_port, 1),
            "Port on each engine's host where it replays the events that the router missed.");
  table.add("kv-index-max-blocks", flags::integer(settings.index.max_blocks, 1, 1'000'000'000),
            "The most blocks in the index. A block counts once for each engine that holds it.");
  table.add("kv-estimate-lifetime", flags::positive_seconds(settings.index.estimate_lifetime),
            "How long an engine with a feed is credited with a prompt that it has not confirmed.");
}

void add_lmcache_options(flags::Table& table, LmcacheSettings& controller, ChunkSettings& chunks) {
  table.section("LMCache controller");
  auto add = [&](std::string name, flags::Value value, std::string help) -> flags::Option& {
    value.assign = [&controller, assign = std::move(value.assign)](std::string_view text) {
      controller.asked_for = true;
      return assign(text);
    };
    return table.add("lmcache-" + std::move(name), std::move(value), std::move(help));
  };
  add("controller-port", flags::integer(controller.controller_port),
      "Port that workers report their chunks to.");
  add("controller-reply-port", flags::integer(controller.reply_port),
      "Port for requests. Workers of LMCache 0.4 and later cannot register without it.");
  add("controller-heartbeat-port", flags::integer(controller.heartbeat_port),
      "Port for the heartbeats of those workers.")
      .default_is("the reply port");
  add("advertised-host", flags::text(controller.advertised_host, "HOST"),
      "Where workers are told to send heartbeats. A Service's name outlasts the router's pod.")
      .default_is("the address that the worker reached");
  add("health-check-interval", flags::positive_seconds(controller.health_check_interval),
      "Time between checks for silent workers.");
  add("worker-timeout", flags::positive_seconds(controller.worker_timeout),
      "Silence after which a worker that sends heartbeats is dropped, with its chunks.");
  add("chunk-size", flags::integer(chunks.chunk_tokens, 1, kMaxPickledChunkTokens),
      "The workers' chunk_size, in tokens.");
  add("hash-algorithm",
      flags::choice(chunks.algorithm, {{"builtin", ChunkAlgorithm::builtin},
                                       {"sha256", ChunkAlgorithm::sha256},
                                       {"sha256_cbor", ChunkAlgorithm::sha256_cbor},
                                       {"sha256_cbor_64bit", ChunkAlgorithm::sha256_cbor_64bit}}),
      "The workers' pre_caching_hash_algorithm.");
  // The chart sets the variable on every router, so it is no sign that LMCache is wanted.
  table.add("lmcache-hash-seed", hash_seed(chunks.hash_seed), "The workers' PYTHONHASHSEED.")
      .environment("PYTHONHASHSEED")
      .default_is("123 and 0 are both tried");
}

}  // namespace

void add_kv_options(flags::Table& table, KvSettings& settings) {
  add_index_options(table, settings);
  add_lmcache_options(table, settings.lmcache, settings.index.lmcache);
}

}  // namespace warmroute
