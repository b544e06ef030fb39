#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "fleet/candidates.h"
#include "fleet/engine.h"
#include "fleet/pool_rules.h"
#include "lib/base/string_map.h"

namespace warmroute {

// The label of a static engine that was given none, as the Python router has it.
inline constexpr std::string_view kLabelOfUnlabelled = "default";

// One model on one engine.
struct ServedModel {
  std::string name;
  std::string root;             // the card's model path or Hub id; empty if unknown
  std::string parent;           // a LoRA adapter's base model; otherwise empty
  std::string card;             // the engine's card as JSON; empty if it gave none
  std::string label;            // see Candidate
  std::string type;             // what a health check sends: "chat", "embeddings"; may be empty
  uint32_t context_tokens = 0;  // the card's max_model_len; 0 if it has none

  bool operator==(const ServedModel&) const = default;
};

// An engine as discovery describes it.
struct EngineSpec {
  std::string url;   // its identity; must be one that Url::parse accepts
  std::string name;  // the pod or service; empty for a static engine
  std::vector<ServedModel> models;
  std::string kv_events_address;  // from --static-kv-events
  std::string lmcache_instance;   // from --static-lmcache-instances
  EngineTraits traits;
  Role role = Role::none;              // from a pod's label
  bool ignores_event_sources = false;  // those of its traits

  Role role_in_splits() const { return traits.role != Role::none ? traits.role : role; }
  bool operator==(const EngineSpec&) const = default;
};

struct Member {
  std::shared_ptr<Engine> engine;
  std::shared_ptr<const EngineSpec> spec;
  int64_t joined_at_unix_s = 0;
  bool asleep = false;
  bool ejected = false;                     // see EngineHealth
  std::vector<std::string> failing_models;  // their last health check failed
  bool drained = false;   // by an admin; it gets only the requests that are pinned to it
  bool has_left = false;  // never in a snapshot; see engines_to_show

  bool is_healthy_for(std::string_view model) const;
  // Shown in /engines and counted as a healthy pod.
  bool is_listed() const;
};

// An engine that discovery has dropped. Its open requests keep it alive.
struct FormerMember {
  std::weak_ptr<Engine> engine;
  std::shared_ptr<const EngineSpec> spec;
  int64_t joined_at_unix_s = 0;
};

// One model name, and the engines that serve it.
struct FleetModel {
  ServedModel model;         // as its first engine describes it; only the name if it has none
  bool is_listed = false;    // by some engine, whatever its health
  bool was_adapter = false;  // when an engine last listed it
  int64_t first_seen_unix_s = 0;
  SharedCandidates candidates;     // never null; empty if none is awake, healthy and undrained
  std::vector<Candidate> ejected;  // empty if they are all that is left, and so the candidates
  std::vector<Candidate> drained;  // never the candidates

  // For a pinned request: among the candidates, the ejected and the drained. Otherwise null.
  Engine* find_engine(std::string_view id) const;
  // Adapters come and go, so nothing but the name is kept of one that has gone.
  bool is_gone_adapter() const { return was_adapter && !is_listed; }
};

// The fleet at one moment. Immutable.
struct Snapshot {
  std::vector<Member> members;   // in discovery order
  StringMap<FleetModel> models;  // every known model, also those with no engine now
  StringMap<std::string> aliases;
  std::shared_ptr<const PoolRules> pool_rules = std::make_shared<PoolRules>();
  std::vector<FormerMember> former_members;
  // Some engine has yet to say what it serves, so an unknown model may still appear.
  bool awaiting_models = false;
  TimePoint models_due_by = TimePoint::min();  // until then, a request waits for its model
  bool has_been_discovered = false;  // discovery has delivered, and that is never taken back

  const FleetModel* find_model(std::string_view name) const;
  // The model whose weights an adapter uses. For any other model, itself.
  const FleetModel& base_of(const FleetModel& model) const;
  const Member* find_engine(std::string_view id) const;
};

using SharedSnapshot = std::shared_ptr<const Snapshot>;

}  // namespace warmroute
