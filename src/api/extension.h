#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/listings.h"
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
  // Models that it serves itself, which /v1/models lists after those of the engines.
  virtual std::vector<OutsideModel> models() const { return {}; }
  virtual void write_metrics(MetricsWriter& /*out*/) const {}
};

}  // namespace warmroute
