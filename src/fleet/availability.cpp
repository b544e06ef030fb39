#include "fleet/availability.h"

#include <algorithm>
#include <map>

namespace warmroute {
namespace {

enum class Standing { trusted, in_doubt, resting, ejected };

void for_each_engine(const FleetModel& model, auto visit) {
  for (const Candidate& candidate : *model.candidates) visit(candidate, false);
  for (const Candidate& candidate : model.ejected) visit(candidate, true);
}

}  // namespace

SharedCandidates usable_engines(const FleetModel& model, std::span<const uint64_t> tried,
                                bool each_label, uint32_t context_tokens) {
  auto is_available = [](const Candidate& one) { return one.engine->health.is_available(); };
  if (tried.empty() && !each_label && context_tokens <= model.candidates->least_context() &&
      (EngineHealth::are_all_available() || std::ranges::all_of(*model.candidates, is_available))) {
    return model.candidates;
  }

  std::vector<std::pair<Standing, const Candidate*>> untried;
  using Group = std::pair<std::string_view, Role>;
  std::map<Group, Standing> best;
  auto group_of = [&](const Candidate& one) {
    return each_label ? Group(one.label, one.role) : Group();
  };
  auto is_tried = [&](const Candidate& one) {
    return std::ranges::count(tried, one.engine->serial) > 0;
  };
  uint32_t longest = 0;
  for_each_engine(model, [&](const Candidate& candidate, bool /*is_ejected*/) {
    if (!is_tried(candidate)) longest = std::max(longest, candidate.context_tokens);
  });
  for_each_engine(model, [&](const Candidate& candidate, bool is_ejected) {
    if (is_tried(candidate) || candidate.context_tokens < std::min(context_tokens, longest)) return;
    Standing standing = is_ejected ? Standing::ejected : Standing::resting;
    if (is_available(candidate)) {
      const bool in_doubt = !tried.empty() && candidate.engine->health.is_in_doubt();
      standing = in_doubt ? Standing::in_doubt : Standing::trusted;
    }
    untried.emplace_back(standing, &candidate);
    Standing& so_far = best.try_emplace(group_of(candidate), standing).first->second;
    so_far = std::min(so_far, standing);
  });
  std::vector<Candidate> usable;
  for (const auto& [standing, candidate] : untried) {
    if (standing == best[group_of(*candidate)]) usable.push_back(*candidate);
  }
  return std::make_shared<const Candidates>(std::move(usable));
}

FleetModel part_of(const FleetModel& model, const std::function<bool(const Candidate&)>& belongs) {
  std::vector<Candidate> healthy;
  FleetModel part = model;
  std::ranges::copy_if(*model.candidates, std::back_inserter(healthy), belongs);
  std::erase_if(part.ejected, std::not_fn(belongs));
  std::erase_if(part.drained, std::not_fn(belongs));
  if (healthy.empty()) healthy.swap(part.ejected);
  part.candidates = std::make_shared<const Candidates>(std::move(healthy));
  return part;
}

const Candidate* claim_trial(const FleetModel& model, TimePoint now) {
  if (EngineHealth::are_all_available()) return nullptr;
  const Candidate* due = nullptr;
  for_each_engine(model, [&](const Candidate& candidate, bool /*is_ejected*/) {
    EngineHealth& health = candidate.engine->health;
    if (due == nullptr && !health.is_available() && health.claim_trial(now)) due = &candidate;
  });
  return due;
}

SharedCandidates with_other_labels(const Candidate& trial, const FleetModel& model) {
  std::vector<Candidate> engines = {trial};
  std::ranges::copy_if(*usable_engines(model, {}, true), std::back_inserter(engines),
                       [&](const Candidate& other) { return !other.stands_in_for(trial); });
  return std::make_shared<const Candidates>(std::move(engines));
}

}  // namespace warmroute
