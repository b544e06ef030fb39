#pragma once

#include <atomic>
#include <cstddef>

#include "lib/async/published.h"
#include "lib/http/memory_budget.h"
#include "lib/net/tls.h"
#include "lib/telemetry/metrics.h"

namespace warmroute::http {

// What the servers of all loops share. Any thread.
struct ServerCommons {
  ServerCommons(size_t connection_limit, size_t max_buffered_bytes)
      : max_connections(connection_limit), bodies(max_buffered_bytes) {}

  void write_metrics(MetricsWriter& out) const;

  const size_t max_connections;
  std::atomic<size_t> connections = 0;
  MemoryBudget bodies;
  // Once set, every new connection speaks TLS.
  Published<TlsContext> tls;
  // Served also past the limit on connections, or a busy router would fail its probes.
  static bool is_probe(std::string_view path) { return path == "/health" || path == "/ready"; }

  Counter shed_for_connections;
  Counter shed_for_memory;
};

}  // namespace warmroute::http
