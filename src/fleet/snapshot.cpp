#include "fleet/snapshot.h"

#include <algorithm>

namespace warmroute {

bool Member::is_healthy_for(std::string_view model) const {
  return !ejected &&
         std::find(failing_models.begin(), failing_models.end(), model) == failing_models.end();
}

bool Member::is_listed() const {
  return std::any_of(spec->models.begin(), spec->models.end(),
                     [this](const ServedModel& model) { return is_healthy_for(model.name); });
}

Engine* FleetModel::find_engine(std::string_view id) const {
  auto has_id = [id](const Candidate& candidate) { return candidate.engine->id == id; };
  if (auto found = std::ranges::find_if(*candidates, has_id); found != candidates->end()) {
    return found->engine.get();
  }
  for (const std::vector<Candidate>* others : {&ejected, &drained}) {
    const auto found = std::ranges::find_if(*others, has_id);
    if (found != others->end()) return found->engine.get();
  }
  return nullptr;
}

const FleetModel* Snapshot::find_model(std::string_view name) const {
  auto found = models.find(name);
  return found == models.end() ? nullptr : &found->second;
}

const FleetModel& Snapshot::base_of(const FleetModel& model) const {
  const FleetModel* base = find_model(model.model.parent);
  return base != nullptr ? *base : model;
}

const Member* Snapshot::find_engine(std::string_view id) const {
  auto found = std::find_if(members.begin(), members.end(),
                            [id](const Member& member) { return member.engine->id == id; });
  return found == members.end() ? nullptr : &*found;
}

}  // namespace warmroute
