#pragma once

#include <array>
#include <functional>

#include "lib/http/server.h"
#include "lib/telemetry/metrics.h"
#include "proxy/gateway.h"
#include "proxy/loop_context.h"
#include "server/picker/settings.h"
#include "server/status_routes.h"

namespace warmroute {

// The endpoint picker of the Gateway API Inference Extension: Envoy's ExternalProcessor service
// and gRPC health. Any loop.
class Picker {
 public:
  // Serves a request as if it had come to the HTTP port.
  using Dispatch = std::function<Task<>(http::Exchange&, LoopContext&, Gateway*)>;

  Picker(PickerSettings settings, Dispatch dispatch, std::function<Health()> health)
      : settings_(std::move(settings)),
        dispatch_(std::move(dispatch)),
        health_(std::move(health)) {}

  // Both services, or health alone.
  Task<> serve(http::OpenedStream call, LoopContext& loop);
  Task<> serve_health(http::OpenedStream call);

  void write_metrics(MetricsWriter& out) const;

 private:
  enum Ending : uint8_t { picked, answered, abandoned, invalid };

  Task<Ending> process(http::OpenedStream& call, LoopContext& loop);

  const PickerSettings settings_;
  const Dispatch dispatch_;
  const std::function<Health()> health_;
  std::array<Counter, invalid + 1> calls_;
};

}  // namespace warmroute
