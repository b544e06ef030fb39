#pragma once

#include <atomic>

#include "lib/telemetry/metrics.h"

namespace warmroute {

struct RoutingTable;

// What is counted of one model's requests in its pool's queue. It outlives a change of policy. Any
// thread.
struct ModelQueue {
  // Counts one request as held for as long as it lives.
  class Held {
   public:
    Held(ModelQueue& queue, size_t body_bytes);
    Held(const Held&) = delete;
    ~Held();

   private:
    ModelQueue& queue_;
    size_t body_bytes_;
  };

  ModelQueue();

  std::atomic<size_t> requests = 0;
  std::atomic<size_t> bytes = 0;
  Histogram wait_s;
  Counter full;
  Counter timed_out;
  Counter abandoned;
  Counter fell_back;
};

void write_queue_metrics(const RoutingTable& table, MetricsWriter& out);
// What each pool's policy has learnt of its engines.
void write_timing_metrics(const RoutingTable& table, MetricsWriter& out);

}  // namespace warmroute
