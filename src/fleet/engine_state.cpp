#include "fleet/engine_state.h"

#include <utility>

namespace warmroute {

std::vector<Member> engines_to_show(const Snapshot& fleet) {
  std::vector<Member> shown = fleet.members;
  for (const FormerMember& former : fleet.former_members) {
    std::shared_ptr<Engine> engine = former.engine.lock();
    if (!engine || engine->own_in_flight() == 0) continue;
    shown.push_back({.engine = std::move(engine),
                     .spec = former.spec,
                     .joined_at_unix_s = former.joined_at_unix_s,
                     .has_left = true});
  }
  return shown;
}

std::string_view state_of(const Member& member) {
  if (member.has_left) return "leaving";
  // Other replicas' requests count, because "drained" tells an operator that the engine may stop.
  if (member.drained) return member.engine->in_flight() > 0 ? "draining" : "drained";
  return health_of_engine(member);
}

std::string_view health_of_engine(const Member& member) {
  const auto failure = member.engine->health.failure();
  if (member.asleep && !member.ejected) return "asleep";
  if (failure || member.ejected)
    return failure && !failure->is_unreachable ? "failing" : "unreachable";
  if (member.spec->models.empty()) return "connecting";
  if (!member.failing_models.empty()) return member.is_listed() ? "degraded" : "failing";
  // Without requests, this may be the only sign of its death.
  return member.engine->report() ? "ready" : "no metrics";
}

// The id is a label because a new pod can have the address of one that is still leaving.
void write_engine_states(const Snapshot& fleet, MetricsWriter& out) {
  const std::vector<Member> shown = engines_to_show(fleet);
  out.gauge("warmroute_engine_state", "1 for each engine, under the state that it is in.");
  for (const Member& member : shown) {
    const Engine& engine = *member.engine;
    out.sample({{"server", engine.url}, {"engine_id", engine.id}, {"state", state_of(member)}}, 1);
  }
  out.gauge("warmroute_engine_in_flight", "This router's open requests on each engine.");
  for (const Member& member : shown) {
    const Engine& engine = *member.engine;
    out.sample({{"server", engine.url}, {"engine_id", engine.id}}, engine.own_in_flight());
  }
}

}  // namespace warmroute
