#pragma once

#include <string_view>
#include <vector>

#include "fleet/snapshot.h"
#include "lib/telemetry/metrics.h"

// What operators are told of engines, in /engines, the metrics and the console. Any thread.
namespace warmroute {

// The members, then the engines that discovery has dropped but that still run requests.
std::vector<Member> engines_to_show(const Snapshot& fleet);

// "leaving", "draining" or "drained"; otherwise its health.
std::string_view state_of(const Member& member);

// "ready", "no metrics", "degraded", "failing", "connecting", "asleep" or "unreachable".
std::string_view health_of_engine(const Member& member);

void write_engine_states(const Snapshot& fleet, MetricsWriter& out);

}  // namespace warmroute
