#pragma once

#include <atomic>
#include <cstdint>

#include "lib/base/clock.h"

namespace warmroute {

// What the serving loops see of an engine's output, for the control loop to tell a frozen engine
// from a slow one. Any thread.
struct EngineActivity {
  // Costs only a read, except for the first output after each look of the control loop.
  void note_output() {
    if (!has_new_output.load(std::memory_order_relaxed)) has_new_output = true;
  }

  // The serving loops write these.
  std::atomic<bool> has_new_output = false;
  std::atomic<uint32_t> awaiting_output = 0;  // attempts that have had none yet
  std::atomic<TimePoint> long_prefill_until = TimePoint::min();

  // The control loop writes these.
  std::atomic<TimePoint> last_progress = TimePoint::min();  // an output, or a counter that moved
  std::atomic<bool> is_overdue = false;  // requests have waited long, with no sign of progress
};

}  // namespace warmroute
