#include "discovery/health/health_checks.h"

#include <fmt/core.h>

#include <algorithm>

#include "engines/vllm/health_probe.h"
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
      targets.push_back({member.engine->url, model.name, model.type});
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
    Result<> passed = co_await probe_model(access_, target.url, target.model, target.type,
                                           settings.timeout, stop);
    if (stop.cancelled()) break;
    (passed ? passed_ : failed_).add();
    if (was_passing && !passed) {
      log::warning("Model {} on {} failed its health check: {}", target.model, target.url,
                   passed.error());
    } else if (!was_passing && passed) {
      log::info("Model {} on {} is healthy again", target.model, target.url);
    }
    was_passing = passed.has_value();
    fleet_.set_model_failing(target.url, target.model, !passed);
  }
}

void HealthChecks::write_metrics(MetricsWriter& out) const {
  out.counter("warmroute_health_checks_total", "Active health checks of static engines.");
  out.sample({{"result", "success"}}, passed_);
  out.sample({{"result", "failure"}}, failed_);
}

}  // namespace warmroute
