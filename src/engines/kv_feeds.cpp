#include "engines/kv_feeds.h"

#include <algorithm>
#include <mutex>

#include "engines/events/event_subscriber.h"
#include "engines/feed_thread.h"
#include "engines/lmcache/controller.h"
#include "lib/telemetry/log.h"
#include "lib/telemetry/metrics.h"

namespace warmroute {
namespace {

void write_event_counter(MetricsWriter& out, const std::vector<FeedStatus>& feeds,
                         std::string_view name, uint64_t FeedStatus::* value,
                         std::string_view help) {
  out.counter(name, help);
  for (const FeedStatus& feed : feeds) {
    if (feed.feed != kEventFeedName) continue;
    out.sample({{"server", feed.engine_url}, {"source", feed.source}},
               static_cast<double>(feed.*value));
  }
}

}  // namespace

std::string_view name_of(FeedState state) {
  constexpr std::string_view kNames[] = {"connecting", "replaying", "live",
                                         "ambiguous",  "unusable",  "doubted"};
  return kNames[static_cast<size_t>(state)];
}

struct KvFeeds::State {
  KvIndex& index;
  const KvSettings settings;
  SharedSnapshot snapshot;
  bool wants_events = false;
  bool has_subscriber = false;
  std::atomic<bool> has_controller = false;
  lmcache::ControllerCounts controller_counts;
  std::mutex mutex;  // for adding threads, and for reading them off the control loop
  std::vector<std::unique_ptr<FeedThread>> threads;

  void add_thread(std::unique_ptr<zeromq::Reactor> reactor, std::unique_ptr<Feed> feed) {
    std::lock_guard lock(mutex);
    threads.push_back(std::make_unique<FeedThread>(std::move(reactor), std::move(feed), snapshot));
  }

  bool has_event_sources() const {
    auto publishes = [this](const Member& member) {
      return !event_addresses(*member.spec, settings.events, {}).empty();
    };
    return snapshot && std::ranges::any_of(snapshot->members, publishes);
  }

  Result<> start_events() {
    if (!wants_events || has_subscriber || !has_event_sources()) return {};
    auto reactor = zeromq::Reactor::create();
    if (!reactor) return fail("Cannot subscribe to KV events: " + reactor.error());
    auto subscriber = std::make_unique<EventSubscriber>(**reactor, index, settings.events);
    add_thread(std::move(*reactor), std::move(subscriber));
    has_subscriber = true;
    return {};
  }

  Result<> start_controller(const std::string& host) {
    auto reactor = zeromq::Reactor::create();
    if (!reactor) return fail("Cannot start the LMCache controller: " + reactor.error());
    auto controller = std::make_unique<lmcache::Controller>(**reactor, index, settings.lmcache,
                                                            controller_counts);
    if (Result<> bound = controller->bind(host); !bound) return bound;
    add_thread(std::move(*reactor), std::move(controller));
    has_controller = true;
    return {};
  }
};

KvFeeds::KvFeeds(KvIndex& index, KvSettings settings)
    : state_(new State{index, std::move(settings)}) {}

KvFeeds::~KvFeeds() = default;

Result<> KvFeeds::start(FeedNeeds needs, const std::string& host) {
  if (!needs.tokens) return {};
  bool asked_for = state_->settings.lmcache.asked_for;
  if (!state_->has_controller && (asked_for || needs.lmcache_by_default)) {
    Result<> started = state_->start_controller(host);
    if (!started && asked_for) return started;
    if (!started) log::warning("{}. Routing goes on without LMCache", started.error());
  }
  state_->wants_events = true;
  return state_->start_events();
}

void KvFeeds::follow(const SharedSnapshot& snapshot) {
  state_->snapshot = snapshot;
  for (const auto& thread : state_->threads) thread->follow(snapshot);
  if (Result<> started = state_->start_events(); !started) log::error("{}", started.error());
}

std::vector<FeedStatus> KvFeeds::status() const {
  std::vector<FeedStatus> all;
  std::lock_guard lock(state_->mutex);
  for (const auto& thread : state_->threads) {
    std::ranges::move(thread->status(), std::back_inserter(all));
  }
  return all;
}

void KvFeeds::write_metrics(MetricsWriter& out) const {
  std::vector<FeedStatus> feeds = status();
  out.gauge("warmroute_kv_feed_state", "1 for the state that each of an engine's feeds is in.");
  for (const FeedStatus& feed : feeds) {
    out.sample({{"server", feed.engine_url},
                {"feed", feed.feed},
                {"source", feed.source},
                {"state", name_of(feed.state)}},
               1);
  }
  write_event_counter(out, feeds, "warmroute_kv_event_batches_total", &FeedStatus::batches,
                      "Batches of KV events received, live or replayed.");
  write_event_counter(out, feeds, "warmroute_kv_event_malformed_total", &FeedStatus::malformed,
                      "Messages of which all or part was malformed and skipped.");
  write_event_counter(out, feeds, "warmroute_kv_event_gaps_total", &FeedStatus::gaps,
                      "Gaps in the sequence of batches.");
  write_event_counter(out, feeds, "warmroute_kv_event_resets_total", &FeedStatus::resets,
                      "Times that an engine's blocks were forgotten for a restart or lost events.");
  if (!state_->has_controller) return;
  const lmcache::ControllerCounts& counts = state_->controller_counts;
  out.gauge("warmroute_lmcache_workers", "LMCache workers that are registered.")
      .sample({}, static_cast<double>(counts.workers));
  out.counter("warmroute_lmcache_malformed_total", "LMCache messages that could not be read.")
      .sample({}, counts.malformed);
  out.counter("warmroute_lmcache_unattributed_total", "LMCache messages from no known worker.")
      .sample({}, static_cast<double>(counts.unattributed));
}

}  // namespace warmroute
