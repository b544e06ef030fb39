#pragma once

#include <string>
#include <vector>

#include "fleet/snapshot.h"
#include "server/operator_call.h"

namespace warmroute {

// The engines that a change of this adapter is for, whatever their state: the one that ?id= names,
// or else a pool. That is the pool of ?model=, the one that has the adapter, or the only one.
Result<std::vector<Member>, ApiError> engines_for_adapter(const OperatorCall& call,
                                                          const Snapshot& fleet,
                                                          const std::string& adapter);

// Whether the name is taken by a model or an adapter with other base weights than these engines'.
bool is_name_of_other_weights(const Snapshot& fleet, const std::vector<Member>& engines,
                              const std::string& name);

}  // namespace warmroute
