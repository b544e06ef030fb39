#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "lib/base/clock.h"

namespace warmroute {

// Decides from the verdicts on an engine's attempts whether it should get requests.
//
// An engine rests after a busy reply, and after a run of faults. It is ejected once such a run is
// known to be its own fault rather than the requests'. Either way it then gets only trials, which
// are real requests, and the first that succeeds brings it back.
//
// It reads no clock, so that replay runs the same code. Every call is for any thread.
class EngineHealth {
 public:
  // Names a run of faults. It expires with the engine's next success.
  using Run = uint64_t;

  struct Ejection {
    std::string cause;  // a clause for the log, from the latest fault
    bool is_unreachable = false;
  };

  EngineHealth() = default;
  EngineHealth(const EngineHealth&) = delete;
  EngineHealth& operator=(const EngineHealth&) = delete;
  ~EngineHealth() { unavailable_engines -= is_available() ? 0 : 1; }

  // Lets placement skip its search for resting engines while there are none in the process.
  static bool are_all_available() { return unavailable_engines == 0; }

  bool is_available() const { return is_available_.load(std::memory_order_relaxed); }
  // Whether its latest attempt did anything but succeed. A retry prefers other engines.
  bool is_in_doubt() const { return is_in_doubt_.load(std::memory_order_relaxed); }
  bool is_frozen() const { return is_frozen_.load(std::memory_order_relaxed); }
  TimePoint last_success() const { return last_success_.load(std::memory_order_relaxed); }
  std::optional<Ejection> ejection() const;
  // The same, but also while it rests after faults that may yet turn out to be the requests'.
  std::optional<Ejection> failure() const;

  // How many faults in a row take it out of service. With 0, none do.
  void set_threshold(uint32_t faults);

  void on_success(TimePoint started_at, TimePoint now);
  // An attempt has begun to answer. That brings back an engine whose faults came before any output.
  void on_output(TimePoint started_at, TimePoint now);
  void on_busy(TimePoint now);
  // Counts a fault, which `confirm` or `withdraw` may follow.
  Run on_fault(Ejection what, bool was_after_output, TimePoint now);
  // The fault was the engine's.
  void confirm(Run run, TimePoint now);
  // The fault was the request's.
  void withdraw(Run run, TimePoint now);
  // When the present run of faults began.
  TimePoint failing_since() const;

  void freeze(std::string cause, TimePoint now);
  // Brings it back without a trial, as when it answers a probe or its counters move again.
  void restore(TimePoint now);
  // While probes cannot reach it, no client's request is spent on a trial.
  void allow_trials(bool allows);

  // Asked for each request that passes over this engine. True if that one should be a trial.
  bool claim_trial(TimePoint now);

 private:
  // These need the lock.
  bool is_past_threshold() const { return threshold_ > 0 && faults_ >= threshold_; }
  void recover(TimePoint now);
  void update(TimePoint now);

  static inline std::atomic<uint32_t> unavailable_engines = 0;

  std::atomic<bool> is_available_ = true;
  std::atomic<bool> is_in_doubt_ = false;
  std::atomic<bool> is_frozen_ = false;
  std::atomic<TimePoint> last_success_ = TimePoint::min();

  mutable std::mutex mutex_;
  uint32_t threshold_ = 3;
  Run run_ = 0;
  uint32_t faults_ = 0;  // in a row
  TimePoint failing_since_;
  Ejection latest_fault_;
  bool is_confirmed_ = false;
  bool fails_after_output_ = false;
  bool is_busy_ = false;
  bool is_ejected_ = false;
  TimePoint ejected_at_;
  std::optional<TimePoint> readmitted_at_;

  bool allows_trials_ = true;
  uint32_t back_off_level_ = 0;
  TimePoint last_trial_at_;   // or when it left service
  uint32_t passed_over_ = 0;  // requests since then
};

}  // namespace warmroute
