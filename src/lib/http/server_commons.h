#pragma once

#include <atomic>
#include <cstddef>

#include "lib/base/memory_budget.h"
#include "lib/http/server_limits.h"
#include "lib/net/error.h"
#include "lib/telemetry/metrics.h"

namespace warmroute::http {

// What the servers of all loops share. Any thread.
struct ServerCommons {
  // Each client may need two of the `descriptors`: one for itself and one for its engine.
  ServerCommons(const ServerLimits& limits, size_t descriptors);

  void write_metrics(MetricsWriter& out) const;

  const size_t max_connections;
  // Further connections, which are kept until their request has come and been refused.
  const size_t max_surplus;
  std::atomic<size_t> connections = 0;
  std::atomic<size_t> streams = 0;  // of HTTP/2; each counts against max_connections too
  MemoryBudget bodies;
  // Served also past the limit on connections, or a busy router would fail its probes.
  static bool is_probe(std::string_view path) {
    return path == "/health" || path == "/ready" || path == "/grpc.health.v1.Health/Check";
  }

  Counter shed_for_connections;
  Counter shed_for_memory;
  Counter shed_for_share;
};

inline Error too_many_bodies() {
  return {Fault::exhausted, "the router holds too many request bodies (--max-buffered-size)"};
}

}  // namespace warmroute::http
