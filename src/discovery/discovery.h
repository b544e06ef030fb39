#pragma once

#include <optional>
#include <string>

#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "lib/telemetry/metrics.h"

namespace warmroute {

// A source of engines. It tells the Fleet that it was made with through set_membership.
class Discovery {
 public:
  virtual ~Discovery() = default;

  // On the control loop, once. Publishes a membership before its first wait if it knows one, and
  // returns soon after `stop`, leaving the fleet as it is.
  virtual Task<> run(Cancellation& stop) = 0;

  // On the control loop. A sleep route changed the state of the engine with this EngineSpec::name.
  virtual void on_sleep_changed(const std::string& /*name*/, bool /*asleep*/) {}

  // Any thread. Why the list of engines may be out of date, for the body of /health.
  virtual std::optional<std::string> warning() const = 0;

  // Any thread.
  virtual void write_metrics(MetricsWriter& out) const = 0;
};

}  // namespace warmroute
