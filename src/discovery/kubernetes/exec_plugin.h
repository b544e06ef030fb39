#pragma once

#include <atomic>

#include "discovery/kubernetes/cluster_access.h"
#include "lib/base/clock.h"

namespace warmroute::kubernetes {

// Blocks, for at most 30 s or until `abandoned`. Runs access.plugin and puts the credentials that
// it prints into `access`. Gives how long they last, if the plugin said.
Result<std::optional<Duration>> run_exec_plugin(ClusterAccess& access,
                                                const std::atomic<bool>& abandoned);

}  // namespace warmroute::kubernetes
