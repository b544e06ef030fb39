#pragma once

#include "proxy/metrics/traffic.h"

namespace warmroute {

// The `vllm:` metrics of the Python router, and our own timings.
void write_traffic_metrics(const Traffic& traffic, const Snapshot& snapshot, MetricsWriter& out);

// One line per engine, for --log-stats.
void log_traffic(const Traffic& traffic, const Snapshot& snapshot);

}  // namespace warmroute
