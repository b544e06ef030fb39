#pragma once

#include "extensions/console/traffic_stats.h"
#include "lib/json/json_builder.h"

namespace warmroute::console {

JsonObjectBuilder endings_json(const Endings& endings);
// The rows of the table of routes, or of tenants.
JsonArrayBuilder traffic_json(const std::vector<TrafficStats::Row>& rows);

}  // namespace warmroute::console
