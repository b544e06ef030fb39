#pragma once

#include <mutex>

#include "lib/telemetry/metrics.h"

namespace warmroute {

// What the host and this process use.
class HostMetrics {
 public:
  // Any thread; blocks on small files. CPU use is that since the call before.
  void write_metrics(MetricsWriter& out);

 private:
  double cpu_percent();

  std::mutex mutex_;
  double busy_ticks_ = 0;
  double all_ticks_ = 0;
  double cpu_percent_ = 0;
};

}  // namespace warmroute
