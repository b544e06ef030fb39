#pragma once

#include <memory>

#include "lib/telemetry/metrics.h"
#include "placement/queue/waiting_line.h"

namespace warmroute {

struct RoutingTable;

// What is counted of one model's queue. It outlives a change of policy. Any thread.
struct ModelQueue {
  ModelQueue();

  const std::shared_ptr<QueueLevel> level = std::make_shared<QueueLevel>();
  Histogram wait_s;
  Counter full;
  Counter timed_out;
  Counter abandoned;
};

void write_queue_metrics(const RoutingTable& table, MetricsWriter& out);

}  // namespace warmroute
