#pragma once

#include <memory>
#include <set>

#include "engines/engine_queries.h"
#include "fleet/fleet.h"
#include "lib/async/task_group.h"
#include "lib/telemetry/metrics.h"

namespace warmroute {

// Shows in the fleet which engines their health has ejected, and warns of them. It probes them, to
// take back at once one that has restarted. The last engine of a model stays in. For the control
// loop.
class Ejector {
 public:
  Ejector(Fleet& fleet, const EngineAccess& access) : fleet_(fleet), access_(access) {}

  // Call it several times a second.
  void look();

  // Ends the probes, and ejects no more.
  Task<> stop() { return probes_.stop(); }

  void write_metrics(MetricsWriter& out) const;

 private:
  Task<> probe_back_in(std::shared_ptr<Engine> engine);

  Fleet& fleet_;
  const EngineAccess& access_;
  std::set<uint64_t> probed_;  // by serial
  TaskGroup probes_;
  Counter ejections_;
};

}  // namespace warmroute
