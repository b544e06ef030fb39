#include "discovery/health/freeze_detector.h"

#include "engines/dialect.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

constexpr Duration kScrapeGap = 1500ms;
constexpr Duration kScrapeTimeout = 2s;
constexpr Duration kScrapeGapWithoutCounters = 30s;
constexpr Duration kSilenceOfFrozenEngine = 4500ms;
constexpr uint32_t kFailedScrapesOfFrozenEngine = 2;

// A long prompt's tokens are counted only at its end, but each chunk of it takes more of the cache.
bool has_moved(const EngineReport& before, const EngineReport& after) {
  return after.progress != before.progress || after.kv_usage != before.kv_usage ||
         after.running != before.running || after.waiting != before.waiting;
}

}  // namespace

void FreezeDetector::Watch::note_progress(TimePoint now) {
  silence = {};
  failed_scrapes = 0;
  engine->activity.last_progress = now;
  engine->activity.is_overdue = false;
  if (engine->health.is_frozen()) engine->health.restore(now);
}

void FreezeDetector::look(const Snapshot& fleet, TimePoint now) {
  std::map<uint64_t, std::shared_ptr<Watch>> earlier = std::exchange(watches_, {});
  auto look_at = [&](const std::shared_ptr<Watch>& watch) {
    Engine& engine = *watch->engine;
    watches_.emplace(engine.serial, watch);
    if (!watch->has_counters)
      watch->has_counters = engine.report().value_or(EngineReport()).progress.has_value();
    if (engine.activity.has_new_output.exchange(false)) {
      watch->counters.reset();
      return watch->note_progress(now);
    }
    const bool is_awaited = engine.activity.awaiting_output > 0;
    if (is_awaited) watch->silence += kPeriod;
    // Prompts that arrive later in a silence cannot explain it.
    if (watch->silence <= kScrapeGap) watch->not_before = engine.activity.long_prefill_until;
    engine.activity.is_overdue =
        watch->silence >= kSilenceOfFrozenEngine && now >= watch->not_before;
    const bool is_in_question = (is_awaited && watch->silence >= kScrapeGap) ||
                                (engine.health.is_frozen() && !watch->is_asleep);
    if (is_in_question && now >= watch->next_scrape && !std::exchange(watch->is_scraping, true)) {
      watch->next_scrape = now + kScrapeGap - kPeriod / 2;
      scrapes_.spawn(scrape(watch));
    }
  };
  for (const Member& member : fleet.members) {
    auto known = earlier.extract(member.engine->serial);
    const auto watch = known ? known.mapped() : std::make_shared<Watch>(member.engine);
    // A request that reaches a sleeping engine hangs as on a frozen one, and waking ends that.
    if (std::exchange(watch->is_asleep, member.asleep) && !member.asleep) watch->note_progress(now);
    look_at(watch);
  }
  // Kubernetes drops a pod whose probes fail, and its requests must still be moved.
  for (const auto& [serial, watch] : earlier) {
    if (watch->engine->activity.awaiting_output > 0) look_at(watch);
  }
}

Task<> FreezeDetector::scrape(std::shared_ptr<Watch> watch) {
  Engine& engine = *watch->engine;
  const TimePoint asked_at = Clock::now();
  const Result<EngineReport> report = co_await dialect_of(engine).read_report(
      {access_, engine.url, kScrapeTimeout, scrapes_.cancellation()});
  const TimePoint now = Clock::now();
  watch->is_scraping = false;
  std::string_view evidence;
  if (report && report->progress) {
    const std::optional<EngineReport> before = std::exchange(watch->counters, *report);
    watch->has_counters = true;
    watch->failed_scrapes = 0;
    if (before && has_moved(*before, *report)) co_return watch->note_progress(now);
    if (before) evidence = "its counters stand still";
  } else if (!report && (watch->has_counters || now - asked_at >= kScrapeTimeout)) {
    if (++watch->failed_scrapes >= kFailedScrapesOfFrozenEngine)
      evidence = "its metrics cannot be read";
  } else if (!engine.health.is_frozen()) {
    watch->next_scrape = now + kScrapeGapWithoutCounters;
  }
  if (!evidence.empty() && engine.activity.is_overdue && !engine.activity.has_new_output &&
      !engine.health.is_frozen()) {
    engine.health.freeze("it is frozen: no request gets output, and " + std::string(evidence), now);
  }
}

}  // namespace warmroute
