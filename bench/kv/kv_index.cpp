// Measures one aspect of the KV index with 256 engines, and prints the figures as JSON.

#include <endian.h>
#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>
#include <zmq.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <thread>

#include "engines/events/event_applier.h"
#include "engines/kv_feeds.h"
#include "event_source.h"
#include "fleet/fleet.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;
using Tokens = std::vector<uint32_t>;

constexpr size_t kEngines = 256;
constexpr size_t kCapacity = 8192;
constexpr Duration kTimeout = 60s;

// Each engine's batches in turn.
struct Stream {
  explicit Stream(size_t rounds) {
    for (size_t i = 0; i < kEngines; ++i) sources.emplace_back(i, kCapacity);
    for (size_t i = 0; i < rounds * kEngines; ++i) {
      batches.push_back(sources[i % kEngines].next_batch());
    }
  }

  std::string rates_since(TimePoint start) const {
    double seconds = to_seconds(Clock::now() - start);
    double stored = 0;
    double removed = 0;
    for (const EventSource& source : sources) {
      stored += source.stored / seconds;
      removed += source.removed / seconds;
    }
    return fmt::format(R"("stored_per_s": {}, "removed_per_s": {})", stored, removed);
  }

  std::vector<EventSource> sources;
  std::vector<std::string> batches;
};

struct Subject {
  explicit Subject(const std::vector<std::string>& addresses = std::vector<std::string>(kEngines)) {
    Membership membership;
    for (size_t i = 0; i < kEngines; ++i) {
      membership.engines.push_back({.url = fmt::format("http://127.0.0.1:{}", 1000 + i),
                                    .models = {{"m"}},
                                    .kv_events_address = addresses[i]});
    }
    fleet.set_membership(std::move(membership));
    snapshot = fleet.snapshot();
    index.follow(snapshot);
    for (const Member& member : snapshot->members) appliers.emplace_back(index, member.engine, 0);
  }

  const Engine& engine(size_t i) const { return *snapshot->members[i].engine; }
  void apply(const Stream& stream, size_t i) { appliers[i % kEngines].apply(stream.batches[i]); }
  SharedPromptKeys keys(const Tokens& tokens) const {
    return index.keys_for(*snapshot->find_model("m"), "", tokens);
  }

  void hold(size_t i, const Tokens& tokens, size_t blocks) {
    std::vector<uint64_t> contents;
    contents.reserve(blocks);
    for (size_t block = 0; block < blocks; ++block) {
      contents.push_back(content_hash({&tokens[block * kBlockTokens], kBlockTokens}));
    }
    index.store(engine(i), {.names = contents, .contents = contents, .block_tokens = kBlockTokens});
  }

  size_t blocks_held() const {
    size_t blocks = 0;
    for (size_t i = 0; i < kEngines; ++i) blocks += index.blocks_held(engine(i)).gpu;
    return blocks;
  }

  Fleet fleet;
  SharedSnapshot snapshot;
  KvIndex index;
  std::vector<EventApplier> appliers;
};

void require(bool condition, std::string_view what) {
  if (condition) return;
  fmt::print(stderr, "The benchmark went wrong: {}\n", what);
  std::_Exit(1);
}

Tokens random_tokens(std::mt19937_64& random, size_t count) {
  Tokens tokens(count);
  for (uint32_t& token : tokens) token = random_token(random);
  return tokens;
}

enum class Core { other, measured };

// Threads that this one starts afterwards stay there too.
void move_to_core(Core core) {
  static const std::vector<int> usable = [] {
    cpu_set_t set;
    sched_getaffinity(0, sizeof set, &set);
    std::vector<int> cores;
    for (int i = 0; i < CPU_SETSIZE; ++i) {
      if (CPU_ISSET(i, &set)) cores.push_back(i);
    }
    return cores;
  }();
  cpu_set_t set = {};
  CPU_SET(core == Core::other ? usable.front() : usable.back(), &set);
  sched_setaffinity(0, sizeof set, &set);
}

double resident_bytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize();
}

double percentile_us(std::vector<Duration>& samples, double share) {
  std::ranges::sort(samples);
  return to_seconds(samples[static_cast<size_t>(share * samples.size())]) * 1e6;
}

void measure_frames() {
  Stream stream(240);
  double before = resident_bytes();
  Subject subject;
  TimePoint start = Clock::now();
  for (size_t i = 0; i < stream.batches.size(); ++i) subject.apply(stream, i);
  std::string rates = stream.rates_since(start);
  require(subject.blocks_held() == kEngines * kCapacity, "blocks are missing");
  fmt::print(R"({{"bytes_per_block": {}, {}}})",
             (resident_bytes() - before) / (kEngines * kCapacity), rates);
}

// The publishers stand for other machines, so they run on the other core.
void measure_sockets() {
  Stream stream(240);
  move_to_core(Core::other);
  void* context = zmq_ctx_new();
  std::vector<void*> publishers;
  std::vector<std::string> addresses;
  for (size_t i = 0; i < kEngines; ++i) {
    void* socket = publishers.emplace_back(zmq_socket(context, ZMQ_XPUB));
    char address[64] = {};
    size_t length = sizeof address;
    require(zmq_bind(socket, "tcp://127.0.0.1:0") == 0, "cannot bind");
    zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, address, &length);
    addresses.emplace_back(address);
  }
  move_to_core(Core::measured);
  Subject subject(addresses);
  KvFeeds feeds(subject.index, {});
  feeds.follow(subject.snapshot);
  require(feeds.start({.tokens = true}, "").has_value(), "cannot subscribe");
  move_to_core(Core::other);
  for (void* socket : publishers) {
    zmq_pollitem_t subscription{socket, 0, ZMQ_POLLIN, 0};
    require(zmq_poll(&subscription, 1, kTimeout / 1ms) == 1, "nobody subscribed");
  }

  TimePoint start = Clock::now();
  for (size_t i = 0; i < stream.batches.size(); ++i) {
    uint64_t sequence = htobe64(i / kEngines);
    void* socket = publishers[i % kEngines];
    zmq_send(socket, "", 0, ZMQ_SNDMORE);
    zmq_send(socket, &sequence, sizeof sequence, ZMQ_SNDMORE);
    zmq_send_const(socket, stream.batches[i].data(), stream.batches[i].size(), 0);
  }
  for (size_t applied = 0; applied < stream.batches.size();) {
    require(Clock::now() < start + kTimeout, "the events never drained");
    std::this_thread::sleep_for(5ms);
    applied = 0;
    for (const FeedStatus& feed : feeds.status()) applied += feed.batches;
  }
  std::string rates = stream.rates_since(start);
  require(subject.blocks_held() == kEngines * kCapacity, "blocks are missing");
  fmt::print("{{{}}}", rates);
}

// Every engine holds all of each prompt, which is the most work that a lookup can be, or else a
// prefix of any length. Another thread on the same core applies events as fast as it can.
void measure_lookups(bool all_hold_all) {
  constexpr size_t kBlocks = 2000;
  Stream stream(240);
  Subject subject;
  std::mt19937_64 random(1);
  std::vector<SharedPromptKeys> prompts;
  while (prompts.size() < 8) {
    Tokens tokens = random_tokens(random, kBlocks * kBlockTokens);
    for (size_t i = 0; i < kEngines; ++i) {
      subject.hold(i, tokens, all_hold_all || i == 0 ? kBlocks : random() % kBlocks);
    }
    prompts.push_back(subject.keys(tokens));
  }
  std::atomic<bool> streaming = true;
  std::thread events([&] {
    for (size_t i = 0; i < stream.batches.size(); ++i) subject.apply(stream, i);
    streaming = false;
  });
  std::vector<Duration> samples;
  std::vector<uint32_t> matched;
  std::vector<MatchDetail> details;
  // The pause lets events push the index out of the CPU's caches, as they do in a router.
  for (TimePoint end = Clock::now() + kTimeout; streaming && Clock::now() < end;) {
    TimePoint start = Clock::now();
    subject.index.look_up(*prompts[samples.size() % prompts.size()], start, matched, details);
    samples.push_back(Clock::now() - start);
    require(matched[0] == kBlocks * kBlockTokens, "a lookup missed");
    std::this_thread::sleep_for(50us);
  }
  events.join();
  fmt::print(R"({{"p50_us": {}, "p99_us": {}, "lookups": {}}})", percentile_us(samples, 0.5),
             percentile_us(samples, 0.99), samples.size());
}

void measure_long_prompt(bool with_lmcache) {
  Subject subject;
  std::mt19937_64 random(1);
  Tokens tokens = random_tokens(random, 100'000);
  subject.hold(0, tokens, 6200);
  subject.index.set_lmcache_live(subject.engine(0), with_lmcache);
  std::vector<Duration> samples;
  std::vector<uint32_t> matched;
  std::vector<MatchDetail> details;
  while (samples.size() < 1000) {
    TimePoint start = Clock::now();
    SharedPromptKeys keys = subject.keys(tokens);
    subject.index.look_up(*keys, start, matched, details);
    subject.index.remember(keys, subject.engine(0), std::nullopt, start);
    samples.push_back(Clock::now() - start);
  }
  require(matched[0] == tokens.size(), "the lookup missed");
  fmt::print(R"({{"p50_us": {}}})", percentile_us(samples, 0.5));
}

}  // namespace
}  // namespace warmroute

int main(int count, char** arguments) {
  using namespace warmroute;
  log::configure({.level = log::Level::error});
  move_to_core(Core::measured);
  std::string_view part = count == 2 ? arguments[1] : "";
  if (part == "frames") {
    measure_frames();
  } else if (part == "sockets") {
    measure_sockets();
  } else if (part == "lookup-all" || part == "lookup-some") {
    measure_lookups(part == "lookup-all");
  } else {
    require(part == "prompt" || part == "prompt-lmcache", "there is no such part; see run.py");
    measure_long_prompt(part == "prompt-lmcache");
  }
}
