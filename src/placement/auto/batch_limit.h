#pragma once

#include <cstdint>

#include "placement/auto/tuning.h"

namespace warmroute::automatic {

// Learns an engine's --max-num-seqs, which vLLM does not publish. The limit is the largest batch
// that has been seen, once requests have been seen to wait behind a batch of that size. A larger
// batch disproves it.
class BatchLimit {
 public:
  // 0 if none is known.
  uint32_t size() const { return stated_ == 0 && is_known_ ? largest_ : stated_; }
  uint32_t largest() const { return largest_; }

  // For an engine that does publish it.
  void state(uint32_t size) { stated_ = size; }
  void saw_batch(uint32_t running) {
    if (running > largest_) restart(running, false);
    if (running == largest_) smaller_starts_ = 0;
  }
  // A request that was sent behind `ahead` others has started late, in a batch of `running`.
  void saw_late_start(uint32_t ahead, uint32_t running, const Tuning& tuning) {
    if (ahead < largest_ || is_known_) return;
    if (running == largest_) {
      is_known_ = ++late_starts_ >= tuning.full_batch_starts;
    } else if (++smaller_starts_ == kStartsToForget) {
      restart(running, false);
    }
  }
  // The engine reports requests that wait although it has memory and time for them.
  void saw_full_batch(uint32_t running) { restart(running, true); }

 private:
  // The largest batch may have been miscounted, or the engine restarted with a lower limit.
  static constexpr uint32_t kStartsToForget = 16;

  void restart(uint32_t largest, bool is_known) {
    largest_ = largest;
    late_starts_ = smaller_starts_ = 0;
    is_known_ = is_known;
  }

  uint32_t stated_ = 0;
  uint32_t largest_ = 0;
  uint32_t late_starts_ = 0;
  uint32_t smaller_starts_ = 0;  // late, and since the largest batch was last seen
  bool is_known_ = false;
};

}  // namespace warmroute::automatic
