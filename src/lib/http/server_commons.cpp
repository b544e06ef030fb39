#include "lib/http/server_commons.h"

#include <algorithm>

namespace warmroute::http {

ServerCommons::ServerCommons(const ServerLimits& limits, size_t descriptors)
    : max_connections(std::min(limits.max_connections, descriptors / 2)),
      max_surplus(std::clamp<size_t>(descriptors - 2 * max_connections, 64, 2048)),
      bodies(limits.max_buffered_bytes) {}

void ServerCommons::write_metrics(MetricsWriter& out) const {
  out.gauge("warmroute_client_connections", "Open connections from clients.")
      .sample({}, static_cast<double>(connections.load()));
  out.gauge("warmroute_client_streams", "Open HTTP/2 streams from clients and gateways.")
      .sample({}, static_cast<double>(streams.load()));
  out.gauge("warmroute_buffered_bytes", "Bytes of request bodies in memory.")
      .sample({}, static_cast<double>(bodies.used()));
  out.counter("warmroute_shed_requests_total", "Requests refused at a limit of the whole router.");
  out.sample({{"limit", "connections"}}, shed_for_connections);
  out.sample({{"limit", "buffered_bytes"}}, shed_for_memory);
  out.sample({{"limit", "share_of_buffered_bytes"}}, shed_for_share);
}

}  // namespace warmroute::http
