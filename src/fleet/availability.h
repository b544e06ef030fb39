#pragma once

#include <functional>
#include <span>

#include "fleet/snapshot.h"

// Narrows a model's engines to those that an attempt should go to, before any policy is asked.
namespace warmroute {

// The best class of engines that has any left once `tried` (by serial) are taken out. The classes
// are: in service and, for a retry, not in doubt; in service; resting; ejected. With `each_label`
// the class is chosen for each label and role apart, so that prefill and decode both keep an
// engine. An engine whose context is shorter than `context_tokens` is left out while another has
// more.
SharedCandidates usable_engines(const FleetModel& model, std::span<const uint64_t> tried,
                                bool each_label = false, uint32_t context_tokens = 0);

// The model as if only those of its engines served it that `belongs` accepts.
FleetModel part_of(const FleetModel& model, const std::function<bool(const Candidate&)>& belongs);

// An engine that is out of service and is due for a trial, or null. Call it once for each request.
const Candidate* claim_trial(const FleetModel& model, TimePoint now);

// The engine on trial, and the usable engines of every other label or role.
SharedCandidates with_other_labels(const Candidate& trial, const FleetModel& model);

}  // namespace warmroute
