#include "placement/auto/roles.h"

#include <map>

namespace warmroute::automatic {
namespace {

constexpr size_t kMostSets = 64;

std::optional<Roles> sort_by_role(const Candidates& candidates, const PolicySettings& settings) {
  struct Lists {
    std::vector<Candidate> prefill, decode;
  };
  std::map<std::pair<EngineKind, bool>, Lists> teams;
  Lists whole;
  for (const Candidate& candidate : candidates) {
    const auto traits = candidate.engine->traits();
    const bool only_splits = !traits->serves_whole_requests;
    const Role role = settings.role_of(*traits, candidate.label, candidate.role);
    const auto list = role == Role::prefill && traits->can_split ? &Lists::prefill : &Lists::decode;
    if (traits->can_split) (teams[{candidate.kind, only_splits}].*list).push_back(candidate);
    if (!only_splits) (whole.*list).push_back(candidate);
  }
  if (whole.decode.size() == candidates.size()) return std::nullopt;

  Roles roles{Candidates(whole.decode.empty() ? whole.prefill : whole.decode)};
  for (auto& [key, team] : teams) {
    roles.has_prefill_engines |= !team.prefill.empty();
    if (team.prefill.empty() || team.decode.empty()) continue;
    roles.teams.push_back(
        {Candidates(std::move(team.prefill)), Candidates(std::move(team.decode)), key.second});
  }
  return roles;
}

}  // namespace

void RoleCache::turn_to(const Candidates& candidates) {
  if (std::exchange(key_, candidates.key()) == candidates.key()) return;
  if (by_key_.size() == kMostSets) by_key_.clear();
  const auto [entry, is_new] = by_key_.try_emplace(candidates.key());
  if (is_new) entry->second = sort_by_role(candidates, settings_);
  roles_ = entry->second ? &*entry->second : nullptr;
}

}  // namespace warmroute::automatic
