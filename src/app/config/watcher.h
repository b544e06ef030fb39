#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "app/config/load.h"
#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "lib/async/worker_pool.h"
#include "lib/base/health_warning.h"
#include "lib/telemetry/metrics.h"

namespace warmroute {

// Applies changes of the config file, whole or not at all. It belongs to the control loop.
class ConfigWatcher {
 public:
  // Runs on the control loop. To refuse the settings, it changes nothing and says why.
  using Apply = std::function<Result<>(const Settings&)>;

  ConfigWatcher(Configuration running, Apply apply);

  // Ends at once if there is no config file.
  Task<> run(Cancellation& stop);

  // Reads the file now, for SIGHUP.
  void reload_now();

  // Any thread. The JSON of "dynamic_config" in /health; nothing without a config file.
  std::optional<std::string> dynamic_config() const;
  // Any thread. Why the file on disk is not the one in force.
  std::optional<std::string> warning() const { return warning_.get(); }
  void write_metrics(MetricsWriter& out) const;

 private:
  using Reading = Result<std::string>;

  Result<> adopt(std::string text);
  void record(const Result<>& outcome);

  Configuration running_;
  const std::string path_;
  Apply apply_;
  WorkerPool reader_{"config", 1, 1};
  Wakeup wakeup_;
  bool reload_requested_ = false;

  mutable std::mutex mutex_;
  std::string dynamic_config_;
  HealthWarning warning_;
  Counter applied_;
  Counter rejected_;
};

}  // namespace warmroute
