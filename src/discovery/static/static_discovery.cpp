#include "discovery/static/static_discovery.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "discovery/keyed_tasks.h"
#include "discovery/latest_models.h"
#include "discovery/static/static_list.h"
#include "engines/dialect.h"
#include "lib/base/backoff.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

constexpr Duration kQueryTimeout = 10s;
constexpr Duration kFirstRetry = 100ms;
constexpr Duration kLongestRetryWithoutModels = 2s;
constexpr Duration kLongestRetry = 30s;
// Publishing costs time in proportion to the fleet, so answers that come together share one.
constexpr Duration kPublishGapPerEngine = 100us;

class StaticDiscovery final : public Discovery {
 public:
  StaticDiscovery(Fleet& fleet, const EngineAccess& access, const DiscoverySettings& settings)
      : fleet_(fleet),
        access_(access),
        refresh_interval_(settings.static_list.refresh_interval),
        engines_(static_engines(settings.static_list, settings.dialect)),
        latest_(engines_.size()),
        membership_{.aliases = static_aliases(settings.static_list),
                    .declared_models = settings.expected_models} {}

  Task<> run(Cancellation& stop) override {
    adopt_known_cards();
    publish();
    std::vector<std::string> urls;
    urls.reserve(engines_.size());
    for (const StaticEngine& engine : engines_) urls.push_back(engine.configured.url);
    KeyedTasks followers;
    followers.keep(urls, [this](size_t index, Duration first_delay, Cancellation& own_stop) {
      return follow(index, first_delay, own_stop);
    });
    while (co_await sleep_for(kPublishGapPerEngine * engines_.size(), &stop)) {
      if (!changed_ && co_await change_.wait(kNever, &stop) == Woken::cancelled) break;
      publish();
    }
    co_await followers.stop();
  }

  void on_models_listed(const EngineSpec& member, const std::vector<ServedModel>& models,
                        TimePoint asked_at) override {
    const auto spec = std::ranges::find(membership_.engines, member.url, &EngineSpec::url);
    if (spec == membership_.engines.end()) return;
    take_description(spec - membership_.engines.begin(), {models, spec->traits}, asked_at);
    fleet_.set_models(spec->url, spec->models);
  }

  std::optional<std::string> warning() const override {
    size_t silent = without_models_;
    if (silent == 0) return std::nullopt;
    return fmt::format("{} of {} static backends have not named their models yet", silent,
                       engines_.size());
  }

  void write_metrics(MetricsWriter& out) const override {
    out.gauge("warmroute_engines_without_models",
              "Static backends that have not yet said what they serve.")
        .sample({}, static_cast<double>(without_models_));
  }

 private:
  void adopt_known_cards() {
    SharedSnapshot fleet = fleet_.snapshot();
    StringMap<EngineDescription> known;
    for (const Member& member : fleet->members)
      known[member.engine->url] = {member.spec->models, member.spec->traits};
    for (const StaticEngine& engine : engines_) {
      membership_.engines.push_back(engine.described_by(known[engine.configured.url]));
    }
  }

  void publish() {
    changed_ = false;
    without_models_ = std::ranges::count_if(
        membership_.engines, [](const EngineSpec& spec) { return spec.models.empty(); });
    fleet_.set_membership(membership_);
  }

  Task<> follow(size_t index, Duration first_delay, Cancellation& stop) {
    const EngineSpec& spec = membership_.engines[index];
    Backoff retry(kFirstRetry, kLongestRetry);
    bool may_sleep = true;
    bool was_answering = true;
    for (TimePoint next = Clock::now() + first_delay; co_await sleep_until(next, &stop);) {
      Result<> answered = co_await refresh_cards(index, stop);
      if (stop.cancelled()) break;
      if (answered) {
        // An engine that was unreachable may have restarted with other flags.
        if (may_sleep || !was_answering) may_sleep = co_await refresh_sleep_state(index, stop);
        if (refresh_interval_ == Duration::zero()) break;
        retry.reset();
        next = next_turn(spec.url, refresh_interval_);
      } else {
        if (was_answering) {
          log::warning("Cannot list the models of {} and will ask again: {}", spec.url,
                       answered.error());
        }
        next = Clock::now() + std::min(retry.next(), longest_retry(spec));
      }
      was_answering = answered.has_value();
    }
  }

  Duration longest_retry(const EngineSpec& spec) const {
    Duration longest = spec.models.empty() ? kLongestRetryWithoutModels : kLongestRetry;
    return refresh_interval_ == Duration::zero() ? longest : std::min(longest, refresh_interval_);
  }

  // A failure keeps the cards that are known: whether the engine gets requests is for health
  // checks and ejection to say.
  Task<Result<>> refresh_cards(size_t index, Cancellation& stop) {
    const TimePoint asked_at = Clock::now();
    const EngineSpec& spec = membership_.engines[index];
    auto reported = co_await describe_engine({access_, spec.url, kQueryTimeout, stop},
                                             engines_[index].dialect, spec.traits);
    if (!reported) co_return fail(std::move(reported.error()));
    if (reported->models.empty()) co_return fail("it lists none");
    take_description(index, *reported, asked_at);
    co_return Result<>();
  }

  void take_description(size_t index, const EngineDescription& reported, TimePoint asked_at) {
    if (reported.models.empty() || !latest_[index].accept(asked_at)) return;
    EngineSpec& spec = membership_.engines[index];
    if (EngineSpec fresh = engines_[index].described_by(reported); fresh != spec) {
      spec = std::move(fresh);
      changed_ = true;
      change_.notify();
    }
  }

  // False if the engine has no sleep mode.
  Task<bool> refresh_sleep_state(size_t index, Cancellation& stop) {
    const std::string& url = engines_[index].configured.url;
    bool before = is_asleep(index);
    auto asleep = co_await fetch_is_sleeping(access_, url, kQueryTimeout, stop);
    if (!asleep || stop.cancelled()) co_return true;
    // If a sleep route ran meanwhile, its result is newer than this answer.
    if (is_asleep(index) == before && asleep->value_or(false) != before) {
      log::info("Engine {} is {}", url, before ? "awake" : "asleep");
      fleet_.set_asleep(url, !before);
    }
    co_return asleep->has_value();
  }

  // The fleet keeps its members in the order that they were published.
  bool is_asleep(size_t index) const { return fleet_.snapshot()->members[index].asleep; }

  Fleet& fleet_;
  const EngineAccess& access_;
  const Duration refresh_interval_;
  const std::vector<StaticEngine> engines_;
  std::vector<LatestModels> latest_;  // matches engines_ by index
  Membership membership_;             // so do its engines
  bool changed_ = false;
  Wakeup change_;
  std::atomic<size_t> without_models_ = 0;
};

}  // namespace

std::unique_ptr<Discovery> make_static_discovery(Fleet& fleet, const EngineAccess& access,
                                                 const DiscoverySettings& settings) {
  return std::make_unique<StaticDiscovery>(fleet, access, settings);
}

}  // namespace warmroute
