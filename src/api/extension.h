#pragma once

#include <optional>
#include <string>

#include "api/routes.h"
#include "proxy/proxy.h"
#include "telemetry/metrics.h"

namespace warmroute {

// A feature that is built only when it is switched on. It is made on the control loop.
class Extension {
 public:
  virtual ~Extension() = default;

  // Adds its routes, guards and screens, before serving begins.
  virtual void attach(Routes& /*routes*/, Proxy& /*proxy*/) {}
  // On the control loop. `stop` fires once the serving loops have drained.
  virtual Task<> run(Cancellation& /*stop*/) { co_return; }

  // These are for any thread. A trouble shows in the body of /health.
  virtual std::optional<std::string> trouble() const { return std::nullopt; }
  virtual void write_metrics(MetricsWriter& /*out*/) const {}
};

}  // namespace warmroute
