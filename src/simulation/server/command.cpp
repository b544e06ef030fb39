#include "simulation/server/command.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <array>
#include <csignal>
#include <utility>

#include "lib/async/loop.h"
#include "lib/async/task_group.h"
#include "lib/flags/command_line.h"
#include "lib/telemetry/log.h"
#include "simulation/server/engine.h"

namespace warmroute {
namespace {

constexpr flags::Command kCommand{
    "warmroute sim-engine", "[OPTIONS]",
    "Serves a model of vLLM: its HTTP routes, prefix cache, timing and KV feeds, with no GPU."};
constexpr std::string_view kDefaultModel = "sim";
constexpr int64_t kMaxEngines = 1000;

struct Options {
  sim::EngineSettings engine;
  uint32_t engines = 1;
  bool one_port = false;
};

void add_serving_flags(flags::Table& table, Options& options) {
  sim::EngineSettings& engine = options.engine;
  table.section("Serving");
  table.add("host", flags::text(engine.host, "HOST"), "Address to listen on.");
  table.add("port", flags::integer(engine.port), "Port to listen on. 0 takes any free port.");
  table.add("model", flags::repeated(engine.models, "NAME"), "A model to serve. Repeatable.")
      .default_is(std::string(kDefaultModel));
  table.add("api-key", flags::text(engine.api_key, "KEY"), "Bearer token that /v1 requires.");
  table.add("engines", flags::integer(options.engines, 1, kMaxEngines),
            "Engines in this process. Each takes the next ports.");
  table.add("one-port", flags::toggle(options.one_port),
            "Give each engine the next IPv4 address instead, on the same ports.");
  table.add("keep-alive", flags::positive_seconds(engine.keep_alive),
            "How long an idle connection stays open.");
  table.add("sse-keep-alive-interval", flags::seconds(engine.sse_keep_alive_interval),
            "Send a comment on a chat or completion stream that is silent this long. 0 is never.");
  table.add("shutdown-timeout", flags::seconds(engine.shutdown_timeout),
            "How long open requests may run on after SIGTERM.");
}

void add_model_flags(flags::Table& table, sim::EngineSettings& engine) {
  EngineProfile& profile = engine.profile;
  table.section("The model (by default Llama-3.1-8B on one H100)");
  table.add("speedup", flags::real(profile.speed, 1e-3, 1e9), "Divides every modelled time.");
  table.add("block-size", flags::integer(profile.block_tokens, 1, 1 << 16),
            "Tokens in a block of the prefix cache.");
  table.add("kv-tokens", flags::integer(profile.kv_capacity_tokens, 2, INT32_MAX),
            "Tokens that fit in the KV memory of each rank.");
  table.add("max-model-len", flags::integer(engine.max_model_len, 2, 1 << 24),
            "The longest prompt and output together, if that fits in --kv-tokens.");
  table.add("max-num-seqs", flags::integer(profile.max_running, 1, profile.step_tokens),
            "The most requests in a batch.");
  table.add("max-loras", flags::integer(profile.adapter_slots, 0, 1024),
            "The most LoRA adapters in a batch. Loading one takes 0.1 s. With 0, any number are "
            "loaded at no cost.");
  table.add("data-parallel-size", flags::integer(engine.ranks, 1, 64),
            "Ranks in each engine. Each has its own cache.");
}

void add_feed_flags(flags::Table& table, sim::EventSettings& events, sim::WorkerSettings& worker) {
  table.section("KV events");
  table.add("kv-events-port", flags::integer(events.port),
            "Publish KV events on this port, plus the rank. 0 takes any free port.");
  table.add("kv-events-replay-port", flags::integer(events.replay_port),
            "Replay them on this port, likewise.");
  table.add("kv-events-encoding",
            flags::choice(events.encoding,
                          {{"map", sim::EventEncoding::map}, {"array", sim::EventEncoding::array}}),
            "map is vLLM's form from 0.24, and array its form before.");
  table.add("kv-events-topic", flags::text(events.topic), "The topic of each message.");
  table.add("kv-events-buffer-steps", flags::integer(events.replay_batches, 1),
            "Batches kept for replay.");
  table.section("LMCache");
  table.add("lmcache-pull-url", flags::text(worker.pull_address, "HOST:PORT"),
            "Run an LMCache worker that reports to this controller.");
  table.add("lmcache-reply-url", flags::text(worker.reply_address, "HOST:PORT"),
            "Register here and wait for a reply, as LMCache does from 0.4.");
  table.add("lmcache-instance-id", flags::text(worker.instance_id, "ID"), "The worker's name.")
      .default_is("sim-HOST:PORT");
  table.add("lmcache-chunk-size", flags::integer(worker.chunk_tokens, 1, 1 << 16),
            "Tokens in a chunk.");
  table.add("lmcache-heartbeat", flags::positive_seconds(worker.heartbeat_period),
            "Time between heartbeats.");
}

std::optional<std::string> ipv4_after(const std::string& host, uint32_t steps) {
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) != 1) return std::nullopt;
  address.s_addr = htonl(ntohl(address.s_addr) + steps);
  std::array<char, INET_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET, &address, text.data(), text.size());
}

Result<> check(const Options& options) {
  const sim::EngineSettings& engine = options.engine;
  if (options.one_port && !ipv4_after(engine.host, 0)) {
    return fail("--one-port needs an IPv4 address as --host");
  }
  if (engine.events.replay_port && !engine.events.port) {
    return fail("--kv-events-replay-port needs --kv-events-port");
  }
  if (!engine.lmcache.reply_address.empty() && engine.lmcache.pull_address.empty()) {
    return fail("--lmcache-reply-url needs --lmcache-pull-url");
  }
  const uint32_t sets = options.one_port ? 1 : options.engines;
  const uint32_t feed_port = std::max(engine.events.port, engine.events.replay_port).value_or(0);
  if (std::max(engine.port + sets, feed_port + sets * engine.ranks) - 1 > UINT16_MAX) {
    return fail("--engines and --data-parallel-size would count a port up past 65535");
  }
  return {};
}

sim::EngineSettings settings_of_engine(const Options& options, uint32_t index) {
  sim::EngineSettings settings = options.engine;
  if (options.engines > 1 && !settings.lmcache.instance_id.empty()) {
    settings.lmcache.instance_id += fmt::format("-{}", index);
  }
  if (options.one_port) {
    settings.host = *ipv4_after(settings.host, index);
    return settings;
  }
  if (settings.port != 0) settings.port += index;
  for (std::optional<uint16_t>* port : {&settings.events.port, &settings.events.replay_port}) {
    if (port->value_or(0) != 0) **port += index * settings.ranks;
  }
  return settings;
}

using Engines = std::vector<std::unique_ptr<sim::Engine>>;

Result<Engines> open_engines(Options options) {
  Engines engines;
  for (uint32_t index = 0; index < options.engines; ++index) {
    auto engine = sim::Engine::open(settings_of_engine(options, index));
    if (!engine) return fail(engine.error());
    if (options.one_port) options.engine.port = (*engine)->port();
    engines.push_back(std::move(*engine));
  }
  return engines;
}

Task<> serve(const Engines& engines, Cancellation& stop) {
  TaskGroup running;
  for (const auto& engine : engines) {
    running.spawn(engine->run(stop));
    if (const std::string events = engine->events_endpoint(); !events.empty()) {
      log::info("Publishing KV events on {}", events);
    }
    log::info("Listening on {}", engine->url());
  }
  co_await running.join();
}

}  // namespace

int run_sim_engine(std::span<const std::string_view> args) {
  Options options;
  flags::Table table;
  add_serving_flags(table, options);
  add_model_flags(table, options.engine);
  add_feed_flags(table, options.engine.events, options.engine.lmcache);
  table.require([&] { return check(options); });
  if (auto exit_code = flags::parse_or_explain(kCommand, table, args)) return *exit_code;
  if (options.engine.models.empty()) options.engine.models.emplace_back(kDefaultModel);

  Loop loop;
  Cancellation stop;
  for (int number : {SIGINT, SIGTERM}) loop.on_signal(number, [&] { stop.cancel(); });
  const Result<Engines> engines = open_engines(options);
  if (!engines) return flags::report(kCommand.name, {1, engines.error()});
  loop.run(serve(*engines, stop));
  return 0;
}

}  // namespace warmroute
