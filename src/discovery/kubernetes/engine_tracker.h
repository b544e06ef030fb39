#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "discovery/kubernetes/settings.h"
#include "discovery/settings.h"
#include "engines/engine_queries.h"
#include "fleet/fleet.h"
#include "lib/async/task_group.h"

namespace warmroute::kubernetes {

// One port of a ready pod or service, which may turn out to be an engine.
struct Target {
  std::string name;
  std::string uid;
  std::string created_at;
  std::string url;
  std::string label;
  Role role = Role::none;
  std::string api_path;
};

// Asks each target, on its own schedule, what it serves and whether it sleeps, and publishes
// those that serve something. A slow target delays nothing else. For the control loop only.
class EngineTracker {
 public:
  EngineTracker(const KubernetesSettings& settings, const DiscoverySettings& common, Fleet& fleet,
                const EngineAccess& access);

  // Call the others only while this runs.
  Task<> run(Cancellation& stop);

  // Adds or changes a target, and asks it again at once.
  void track(Target target);
  void forget(const std::string& name);
  const Target* find(const std::string& name) const;
  void set_pool_rules(PoolRules rules);
  // Every target that exists has been given.
  void note_listed();
  // As Discovery::on_models_listed.
  void on_models_listed(EngineSpec member, std::vector<ServedModel> models, TimePoint asked_at);

 private:
  struct Tracked;

  Task<> follow(std::shared_ptr<Tracked> tracked);
  Task<Result<>> refresh(Tracked& tracked);
  void take_description(Tracked& tracked, EngineDescription engine, TimePoint asked_at);
  // False if the target did not answer as an engine does.
  Task<bool> refresh_sleep_state(Tracked& tracked);
  Task<bool> is_router(Tracked& tracked);
  void stop_awaiting(Tracked& tracked);
  void mark_changed();
  bool is_still_listing() const { return !listed_ || awaited_ > 0; }
  Membership membership() const;

  const KubernetesSettings& settings_;
  const std::vector<std::string> expected_models_;
  const DialectSettings dialect_;
  Fleet& fleet_;
  const EngineAccess& access_;
  std::map<std::string, std::shared_ptr<Tracked>> tracked_;
  TaskGroup followers_;
  PoolRules pool_rules_;
  // By URL: what the discovery before a reload had found. Kept until the first list.
  StringMap<std::shared_ptr<const EngineSpec>> inherited_;
  // After a reload the old engines serve on until the new ones are known, or until this time.
  TimePoint hold_until_;
  bool listed_ = false;
  size_t awaited_ = 0;  // targets of the first list that have neither answered nor failed
  bool changed_ = true;
  Wakeup publisher_;
};

}  // namespace warmroute::kubernetes
