#include "lib/http/server_commons.h"

namespace warmroute::http {

void ServerCommons::write_metrics(MetricsWriter& out) const {
  out.gauge("warmroute_client_connections", "Open connections from clients.")
      .sample({}, static_cast<double>(connections.load()));
  out.gauge("warmroute_buffered_bytes", "Bytes of request bodies in memory.")
      .sample({}, static_cast<double>(bodies.used()));
  out.counter("warmroute_shed_requests_total", "Requests refused at a limit of the whole router.");
  out.sample({{"limit", "connections"}}, shed_for_connections);
  out.sample({{"limit", "buffered_bytes"}}, shed_for_memory);
}

}  // namespace warmroute::http
