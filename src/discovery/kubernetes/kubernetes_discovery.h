#pragma once

#include "discovery/fleet_keeper.h"
#include "discovery/kubernetes/settings.h"

namespace warmroute {

// Blocks on small files. Says what is wrong if there are no usable credentials.
Result<> check_kubernetes_access(const KubernetesSettings& settings);

// Engines already in the fleet serve on until a new discovery knows its own.
DiscoveryFactory kubernetes_discovery_factory(KubernetesSettings settings, Fleet& fleet);

}  // namespace warmroute
