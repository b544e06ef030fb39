#pragma once

#include <optional>
#include <string>

#include "lib/telemetry/metrics.h"
#include "proxy/proxy.h"
#include "server/extension_host.h"
#include "server/routes.h"

namespace warmroute {

// A feature that is built only when it is switched on. It is made on the control loop.
class Extension {
 public:
  virtual ~Extension() = default;

  // Adds its routes, guards and filters, before serving begins.
  virtual void attach(Routes& /*routes*/, Proxy& /*proxy*/) {}
  // On the control loop, before any `run` and before serving begins. An error stops start-up.
  virtual Task<Result<>> prepare(Cancellation& /*stop*/) { co_return Result<>(); }
  // On the control loop. `stop` fires once the serving loops have drained.
  virtual Task<> run(Cancellation& /*stop*/) { co_return; }

  // On the control loop, after SIGHUP.
  virtual void on_hangup() {}

  // These are for any thread. A warning shows in the body of /health.
  virtual std::optional<std::string> warning() const { return std::nullopt; }
  virtual void write_metrics(MetricsWriter& /*out*/) const {}
};

}  // namespace warmroute
