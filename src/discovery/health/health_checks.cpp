#include "discovery/health/health_checks.h"

#include <fmt/core.h>

#include <algorithm>

#include "engines/health_probe.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

bool is_failing(const Member& member, std::string_view model) {
  const std::vector<std::string>& failing = member.failing_models;
  return std::find(failing.begin(), failing.end(), model) != failing.end();
}

}  // namespace

void HealthChecks::follow(const Snapshot& fleet, const HealthCheckSettings& settings) {
  std::vector<Target> targets;
  std::vector<std::string> keys;
  for (const Member& member : fleet.members) {
    settle_unchecked_models(member, settings.enabled);
    // A request to a sleeping engine hangs or crashes it.
    if (!settings.enabled || member.asleep) continue;
    for (const ServedModel& model : member.spec->models) {
      if (model.type.empty()) continue;
      targets.push_back({member.engine, model.name, model.type});
      keys.push_back(fmt::format("{} {} {} {} {}", member.engine->serial, model.type,
                                 settings.interval.count(), settings.timeout.count(), model.name));
    }
  }
  tasks_.keep(keys, [&](size_t index, Duration first_delay, Cancellation& stop) {
    return keep_checking(std::move(targets[index]), settings, first_delay, stop);
  });
}

// No check would ever clear these. An adapter fares as its base model does.
void HealthChecks::settle_unchecked_models(const Member& member, bool checks_enabled) {
  if (member.failing_models.empty()) return;
  for (const ServedModel& model : member.spec->models) {
    if (checks_enabled && !model.type.empty()) continue;
    bool failing = checks_enabled && is_failing(member, model.parent);
    if (failing != is_failing(member, model.name)) {
      fleet_.set_model_failing(member.engine->url, model.name, failing);
    }
  }
}

Task<> HealthChecks::keep_checking(Target target, HealthCheckSettings settings,
                                   Duration first_delay, Cancellation& stop) {
  bool was_passing = true;
  for (Duration delay = first_delay; co_await sleep_for(delay, &stop); delay = settings.interval) {
    const TimePoint asked_at = Clock::now();
    Result<> passed = co_await probe_model(access_, target.engine->url, target.model, target.type,
                                           settings.timeout, stop);
    if (stop.cancelled()) break;
    (passed ? passed_ : failed_).add();
    const bool timed_out = !passed && Clock::now() - asked_at >= settings.timeout;
    // The probe may only have waited in the queue of an engine that is hard at work.
    if (timed_out && target.engine->activity.last_progress.load() >= asked_at) passed = Result<>();
    if (was_passing && !passed) {
      log::warning("Model {} on {} failed its health check: {}", target.model, target.engine->url,
                   passed.error());
    } else if (!was_passing && passed) {
      log::info("Model {} on {} is healthy again", target.model, target.engine->url);
    }
    was_passing = passed.has_value();
    record(target, !passed, timed_out);
  }
}

// Timeouts never leave a model without engines, since they may only mean that all are busy.
void HealthChecks::record(const Target& target, bool has_failed, bool timed_out) {
  const SharedSnapshot fleet = fleet_.snapshot();
  const FleetModel* model = fleet->find_model(target.model);
  const bool is_last = model != nullptr && model->candidates->size() == 1 &&
                       (*model->candidates)[0].engine == target.engine;
  std::erase_if(hidden_by_timeout_, [&](const Target& hidden) {
    if (hidden.model != target.model) return fleet->find_engine(hidden.engine->id) == nullptr;
    if (has_failed && is_last && !timed_out)
      fleet_.set_model_failing(hidden.engine->url, hidden.model, false);
    return hidden.engine == target.engine || (has_failed && is_last && !timed_out);
  });
  const bool is_spared = timed_out && (is_last || (model != nullptr && model->candidates->empty()));
  if (has_failed && timed_out && !is_spared) hidden_by_timeout_.push_back(target);
  fleet_.set_model_failing(target.engine->url, target.model, has_failed && !is_spared);
}

void HealthChecks::write_metrics(MetricsWriter& out) const {
  out.counter("warmroute_health_checks_total", "Active health checks of static engines.");
  out.sample({{"result", "success"}}, passed_);
  out.sample({{"result", "failure"}}, failed_);
}

}  // namespace warmroute
