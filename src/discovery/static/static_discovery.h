#pragma once

#include <memory>

#include "discovery/discovery.h"
#include "discovery/settings.h"
#include "engines/engine_queries.h"
#include "fleet/fleet.h"

namespace warmroute {

// Publishes the configured engines at once, then follows their model cards, adapters and sleep
// state. It starts from the cards that the fleet already has, so a reload leaves no gap.
std::unique_ptr<Discovery> make_static_discovery(Fleet& fleet, const EngineAccess& access,
                                                 const DiscoverySettings& settings);

}  // namespace warmroute
