#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fleet/snapshot.h"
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

  // On the control loop. An adapter route has asked this member for its models. The fleet has the
  // latest list when this returns.
  virtual void on_models_listed(const EngineSpec& member, const std::vector<ServedModel>& models,
                                TimePoint asked_at) = 0;

  // Any thread. Why the list of engines may be out of date, for the body of /health.
  virtual std::optional<std::string> warning() const = 0;

  // Any thread.
  virtual void write_metrics(MetricsWriter& out) const = 0;
};

}  // namespace warmroute
