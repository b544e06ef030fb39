// Places chats among 128 engines under auto, on some threads, and prints how long each request held
// and waited for each lock, as JSON. With "events", a feed runs beside them.
//
// Usage: locks THREADS [events]

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <deque>
#include <thread>

#include "../kv/event_source.h"
#include "engines/events/event_applier.h"
#include "fleet/fleet.h"
#include "lib/base/text.h"
#include "lib/telemetry/log.h"
#include "lock_times.h"
#include "placement/auto/auto.h"
#include "placement/policies/prefix_index.h"
#include "placement/queue/scheduler.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

constexpr size_t kEngines = 128;
constexpr size_t kOpenRequests = 8 * kEngines;
constexpr size_t kPromptTokens = 2048;
constexpr size_t kNewTokens = 256;
constexpr size_t kChats = 2048;
constexpr size_t kBlocksPerEngine = 32'768;
constexpr double kRequestsPerSecond = 10'000;
constexpr double kBlocksPerSecond = 1e6;
constexpr Duration kRunTime = 3s;
constexpr Duration kClearInterval = 250ms;

SharedSnapshot make_fleet(Fleet& fleet) {
  Membership membership;
  for (size_t i = 0; i < kEngines; ++i)
    membership.engines.push_back({.url = fmt::format("http://engine-{}", i), .models = {{"m"}}});
  fleet.set_membership(std::move(membership));
  return fleet.snapshot();
}

struct Subject {
  Subject() {
    index->follow(snapshot);
    set_pool(scheduler.get(), sizeof(Scheduler));
  }

  Fleet fleet;
  SharedSnapshot snapshot = make_fleet(fleet);
  const FleetModel& model = *snapshot->find_model("m");
  std::shared_ptr<KvIndex> index = std::make_shared<KvIndex>();
  std::shared_ptr<Scheduler> scheduler = std::make_shared<Scheduler>(
      make_auto({.prefix_index = std::make_shared<PrefixIndex>(1 << 20), .kv_index = index}, "m"));
};

// Otherwise the two may share a core, and a wait for it would count as one for the lock.
void move_to_core(size_t position) {
  cpu_set_t usable;
  sched_getaffinity(getppid(), sizeof usable, &usable);
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (!CPU_ISSET(core, &usable) || position-- > 0) continue;
    cpu_set_t one = {};
    CPU_SET(core, &one);
    sched_setaffinity(0, sizeof one, &one);
    return;
  }
}

struct Share {
  std::array<LockTimes, kLocks> times;
  size_t requests = 0;
};

// Each request is a chat's known prefix and a new end. It streams, and ends when it is the oldest.
Share place_chats(Subject& subject, size_t seed, size_t threads, TimePoint start) {
  std::mt19937_64 random(seed);
  std::vector<uint32_t> tokens(kPromptTokens);
  std::deque<Leg> open;
  size_t sent = 0;
  for (TimePoint due = start; due < start + kRunTime; ++sent) {
    std::this_thread::sleep_until(due);
    due += from_seconds(static_cast<double>(threads) / kRequestsPerSecond);
    std::fill_n(tokens.begin(), kPromptTokens - kNewTokens, random() % kChats);
    std::fill_n(tokens.rbegin(), kNewTokens, random());
    auto facts = std::make_shared<RequestFacts>(
        RequestFacts{.generates = true,
                     .streaming = true,
                     .blocks = subject.index->keys_for(subject.model, "", tokens),
                     .prompt_tokens = kPromptTokens});
    Placement placement = subject.scheduler->place(facts, subject.model.candidates, Clock::now());
    open.emplace_back(std::move(placement.value().answer)).first_output(Clock::now());
    if (open.size() < kOpenRequests / threads) continue;
    open.front().finish({.verdict = Verdict::success, .output_tokens = 100}, Clock::now());
    open.pop_front();
  }
  return {lock_times(), sent};
}

// Engines with full caches, whose further events are made beforehand.
class Feed {
 public:
  explicit Feed(Subject& subject) : subject_(subject) {
    std::vector<EventSource> sources;
    for (const Member& member : subject.snapshot->members) {
      EventSource& source = sources.emplace_back(sources.size(), kBlocksPerEngine);
      EventApplier& applier = appliers_.emplace_back(*subject.index, member.engine, 0);
      while (source.stored < kBlocksPerEngine) applier.apply(source.next_batch());
    }
    for (double blocks = 0; blocks < kBlocksPerSecond * to_seconds(kRunTime);) {
      EventSource& source = sources[batches_.size() % kEngines];
      const size_t before = source.stored + source.removed;
      batches_.emplace_back(from_seconds(blocks / kBlocksPerSecond), source.next_batch());
      blocks += static_cast<double>(source.stored + source.removed - before);
    }
  }

  // An engine's whole cache is also cleared now and then.
  void play(TimePoint start) {
    size_t cleared = 0;
    for (size_t i = 0; i < batches_.size(); ++i) {
      const auto& [due, batch] = batches_[i];
      std::this_thread::sleep_until(start + due);
      appliers_[i % kEngines].apply(batch);
      if (due > kClearInterval * (cleared + 1))
        subject_.index->clear(*subject_.snapshot->members[cleared++].engine);
    }
  }

 private:
  Subject& subject_;
  std::vector<EventApplier> appliers_;
  std::vector<std::pair<Duration, std::string>> batches_;
};

void measure(size_t threads, bool has_events) {
  Subject subject;
  std::optional<Feed> feed;
  if (has_events) feed.emplace(subject);
  const TimePoint start = Clock::now() + 10ms;
  std::vector<Share> shares(threads);
  {
    std::vector<std::jthread> running;
    running.reserve(threads);
    for (size_t i = 0; i < threads; ++i)
      running.emplace_back([&, i] {
        if (feed) move_to_core(i + 1);
        shares[i] = place_chats(subject, i, threads, start);
      });
    lock_times() = {};
    if (feed) move_to_core(0);
    if (feed) feed->play(start);
  }
  double requests = 0;
  for (const Share& share : shares) requests += static_cast<double>(share.requests);
  for (const Lock lock : {kPoolLock, kIndexRead, kIndexWrite}) {
    LockTimes all;
    for (const Share& share : shares) {
      all.held_s += share.times[lock].held_s;
      all.waited_s += share.times[lock].waited_s;
      all.longest_wait_s = std::max(all.longest_wait_s, share.times[lock].longest_wait_s);
    }
    fmt::print(R"({{"held_us": {}, "waited_us": {}, "longest_wait_us": {}, "feed_hold_us": {}}})"
               "\n",
               1e6 * all.held_s / requests, 1e6 * all.waited_s / requests, 1e6 * all.longest_wait_s,
               1e6 * lock_times()[lock].longest_hold_s);
  }
}

}  // namespace
}  // namespace warmroute

int main(int count, char** words) try {
  using namespace warmroute;
  log::configure({.level = log::Level::error});
  measure(parse_integer(count > 1 ? words[1] : "").value(), count > 2);
} catch (const std::exception& error) {
  std::fprintf(stderr, "usage: locks THREADS [events]: %s\n", error.what());
  return 1;
}
