#include "discovery/fleet_keeper.h"

#include <utility>

#include "discovery/static/static_discovery.h"
#include "fleet/engine_state.h"

namespace warmroute {

FleetKeeper::FleetKeeper(Fleet& fleet, EngineAccess access, DiscoverySettings settings,
                         DiscoveryFactory kubernetes)
    : fleet_(fleet),
      access_(std::move(access)),
      settings_(std::move(settings)),
      kubernetes_(std::move(kubernetes)),
      scraper_(access_),
      health_checks_(fleet, access_),
      ejector_(fleet, access_),
      freeze_detector_(access_) {
  fleet_.observe([this](const SharedSnapshot&) { note_change(); });
}

Task<> FleetKeeper::run(Cancellation& stop) {
  TaskGroup watch;
  watch.spawn(watch_health(watch.cancellation()));
  while (!stop.cancelled()) {
    if (discovery_is_stale_) co_await restart_discovery();
    changed_ = false;
    SharedSnapshot fleet = fleet_.snapshot();
    for (const Member& member : fleet->members)
      member.engine->health.set_threshold(settings_.eject_after_failures);
    scraper_.follow(*fleet, settings_.scrape_interval);
    health_checks_.follow(*fleet, settings_.health_checks);
    if (!changed_) co_await change_.wait(kNever, &stop);
  }
  co_await stop_discovery();
  co_await scraper_.stop();
  co_await health_checks_.stop();
  co_await watch.stop();
  co_await freeze_detector_.stop();
  co_await ejector_.stop();
}

Task<> FleetKeeper::watch_health(Cancellation& stop) {
  while (co_await sleep_for(FreezeDetector::kPeriod, &stop)) {
    freeze_detector_.look(*fleet_.snapshot(), Clock::now());
    ejector_.look();
  }
}

void FleetKeeper::apply(DiscoverySettings settings) {
  bool is_static = settings.mode == DiscoveryMode::static_list;
  discovery_is_stale_ |= settings.mode != settings_.mode ||
                         settings.expected_models != settings_.expected_models ||
                         (is_static && settings.static_list != settings_.static_list);
  settings_ = std::move(settings);
  note_change();
}

void FleetKeeper::replace_kubernetes(DiscoveryFactory kubernetes) {
  kubernetes_ = std::move(kubernetes);
  discovery_is_stale_ |= settings_.mode == DiscoveryMode::kubernetes;
  note_change();
}

void FleetKeeper::on_sleep_changed(const std::string& name, bool asleep) {
  if (discovery_) discovery_->on_sleep_changed(name, asleep);
}

void FleetKeeper::on_models_listed(const std::string& engine_id,
                                   const std::vector<ServedModel>& models, TimePoint asked_at) {
  const SharedSnapshot fleet = fleet_.snapshot();
  const Member* member = fleet->find_engine(engine_id);
  if (discovery_ && member != nullptr)
    discovery_->on_models_listed(*member->spec, models, asked_at);
}

std::optional<std::string> FleetKeeper::warning() const {
  std::lock_guard lock(discovery_mutex_);
  return discovery_ ? discovery_->warning() : std::nullopt;
}

void FleetKeeper::write_metrics(MetricsWriter& out) const {
  write_engine_states(*fleet_.snapshot(), out);
  scraper_.write_metrics(out);
  health_checks_.write_metrics(out);
  ejector_.write_metrics(out);
  std::lock_guard lock(discovery_mutex_);
  if (discovery_) discovery_->write_metrics(out);
}

Task<> FleetKeeper::restart_discovery() {
  co_await stop_discovery();
  discovery_is_stale_ = false;
  std::unique_ptr<Discovery> next = settings_.mode == DiscoveryMode::kubernetes
                                        ? kubernetes_(access_, settings_)
                                        : make_static_discovery(fleet_, access_, settings_);
  {
    std::lock_guard lock(discovery_mutex_);
    discovery_ = std::move(next);
  }
  TaskGroup& task = discovery_task_.emplace();
  task.spawn(discovery_->run(task.cancellation()));
}

Task<> FleetKeeper::stop_discovery() {
  if (discovery_task_) co_await discovery_task_->stop();
  std::unique_ptr<Discovery> stopped;
  std::lock_guard lock(discovery_mutex_);
  stopped.swap(discovery_);
}

void FleetKeeper::note_change() {
  changed_ = true;
  change_.notify();
}

}  // namespace warmroute
