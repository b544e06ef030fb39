#include "app/check_roles.h"

#include <fmt/core.h>

#include "engines/dialect.h"

namespace warmroute {
namespace {

// Empty if it can.
std::string_view why_it_cannot_prefill(const Settings& settings, const EngineTraits& traits) {
  if (!traits.can_split) return "it is not set up to split requests, or its kind cannot";
  return dialect_of(traits.kind).handover_fault(traits, settings.proxy.connector);
}

}  // namespace

std::vector<Finding> check_roles(const Settings& settings, const Snapshot& fleet) {
  std::vector<Finding> findings;
  for (const Member& member : fleet.members) {
    const EngineSpec& spec = *member.spec;
    if (spec.models.empty()) continue;
    const Role role = settings.policy.role_of(spec.traits, spec.models.front().label, spec.role);
    if (role == Role::none) continue;
    const bool prefills = role == Role::prefill;
    Finding finding{Finding::Grade::ok, "role",
                    fmt::format("{} {}", spec.url, prefills ? "prefills" : "decodes")};
    if (const auto cause = why_it_cannot_prefill(settings, spec.traits); prefills && !cause.empty())
      finding = {Finding::Grade::warning, "role",
                 fmt::format("{} has the prefill role, but {}", spec.url, cause)};
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace warmroute
