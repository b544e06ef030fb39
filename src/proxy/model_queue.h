#pragma once

#include <memory>

#include "policy/waiting_line.h"
#include "telemetry/metrics.h"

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
