#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fleet/snapshot.h"
#include "lib/async/published.h"

namespace warmroute {

// All that discovery decides.
struct Membership {
  std::vector<EngineSpec> engines;  // one per URL; one with no models is not known yet
  StringMap<std::string> aliases;
  PoolRules pool_rules;
  std::vector<std::string> declared_models;  // known even while no engine serves them
  std::vector<std::string> joining_asleep;   // URLs; counts only for an engine that is new
  bool still_listing = false;                // the first list of engines has not arrived
};

// Turns what discovery and health checks learn into snapshots. Changes are made on the control
// loop, and each one that matters publishes a snapshot before it returns.
class Fleet {
 public:
  Fleet();

  // An engine that stays keeps its id, load, health and sleep state.
  void set_membership(Membership membership);
  // A drain is kept by the engine's id, so it holds if the engine leaves and comes back. False if
  // no member has that id and no drain is kept for it.
  bool set_drained(const std::string& id, bool drained);
  // Makes the name unknown again, unless an engine lists it or it is declared.
  void forget_adapter(const std::string& name);
  // These ignore an engine that has left.
  void set_models(std::string_view url, std::vector<ServedModel> models);
  void set_asleep(std::string_view url, bool asleep);
  // Between these two calls an engine is falling asleep, and reports that it is awake are ignored.
  void begin_sleep_call(const std::string& url);
  void end_sleep_call(const std::string& url);
  void set_ejected(std::string_view url, bool ejected);
  void set_model_failing(std::string_view url, const std::string& model, bool failing);

  // Calls `observer` on the control loop, now and with each later snapshot. It must not change
  // the fleet from within the call.
  void observe(std::function<void(const SharedSnapshot&)> observer);

  // Any thread.
  SharedSnapshot snapshot() const { return snapshot_.get(); }

 private:
  Member* find_member(std::string_view url);
  std::shared_ptr<Engine> engine_for(const EngineSpec& spec);
  void describe(Member& member, EngineSpec spec);
  void note_departures(const StringMap<Member>& departed);
  void forget_surplus_drains();
  void remember_model(const std::string& name, bool is_adapter);
  void forget_surplus_models();
  void publish();

  std::vector<Member> members_;
  std::vector<FormerMember> former_members_;
  std::vector<std::string> drained_ids_;  // oldest first
  StringMap<std::string> aliases_;
  std::shared_ptr<const PoolRules> pool_rules_ = std::make_shared<PoolRules>();
  std::vector<std::string> declared_models_;
  std::vector<std::string> falling_asleep_;
  bool still_listing_ = false;
  bool has_been_discovered_ = false;
  TimePoint models_due_by_ = TimePoint::min();
  struct KnownModel {
    int64_t first_seen_unix_s = 0;
    bool is_adapter = false;
  };
  StringMap<KnownModel> known_models_;
  // By slot. An engine that rejoins while its old requests run is found here, with its load.
  std::vector<std::weak_ptr<Engine>> living_;
  std::vector<std::function<void(const SharedSnapshot&)>> observers_;
  Published<Snapshot> snapshot_;
};

}  // namespace warmroute
