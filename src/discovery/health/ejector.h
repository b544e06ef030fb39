#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "engines/vllm/engine_queries.h"
#include "fleet/fleet.h"
#include "lib/async/loop.h"
#include "lib/async/task_group.h"
#include "lib/telemetry/metrics.h"

namespace warmroute {

// Takes an engine out of service after some failed connections in a row, and probes it until it
// answers again. The last engine of a model stays in. Make and destroy it on the control loop.
class Ejector {
 public:
  Ejector(Fleet& fleet, const EngineAccess& access) : fleet_(fleet), access_(access) {}

  // Any thread. A failure is a refused or reset connection, never an HTTP status.
  void report_failure(const Engine& engine);
  void report_success(const Engine& engine) {
    std::atomic<uint32_t>& failures = failures_of(engine);
    if (failures.load(std::memory_order_relaxed) != 0) failures.store(0, std::memory_order_relaxed);
  }

  // Any thread. Zero turns ejection off.
  void set_threshold(uint32_t failures) { threshold_ = failures; }

  // Ends the probes, and ejects no more.
  Task<> stop() { return probes_.stop(); }

  void write_metrics(MetricsWriter& out) const;

 private:
  std::atomic<uint32_t>& failures_of(const Engine& engine) {
    return failures_[engine.slot % failures_.size()];
  }
  void eject(const std::shared_ptr<const Engine>& engine);
  Task<> probe_back_in(std::shared_ptr<const Engine> engine);

  Fleet& fleet_;
  const EngineAccess& access_;
  std::shared_ptr<LoopInbox> control_loop_ = Loop::current().inbox();
  // Work that was posted to the control loop holds this weakly, as it may run after our end.
  std::shared_ptr<Ejector*> self_ = std::make_shared<Ejector*>(this);
  std::atomic<uint32_t> threshold_ = 0;
  // A fixed table needs no lock. In a larger fleet, engines that share a count are slower to eject.
  std::array<std::atomic<uint32_t>, 4096> failures_{};
  TaskGroup probes_;
  Counter ejections_;
};

}  // namespace warmroute
