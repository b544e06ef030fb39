#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>

#include "proxy/outcome.h"

// Decides whether a failed attempt is followed by another. It does no I/O and reads no clock.
namespace warmroute {

// Keeps the retries of one pool from multiplying an overload. Only a retry that fails is charged,
// since one that succeeds is the only real run of its request. Any thread.
class RetryBudget {
 public:
  void on_request();
  void on_failed_retry(TimePoint now);
  bool has_room(TimePoint now);

 private:
  void forgive(TimePoint now);

  std::mutex mutex_;
  std::atomic<double> debt_ = 0;  // in failed retries; written under the lock
  TimePoint forgiven_until_;
};

struct RetryLimits {
  std::optional<uint32_t> after_faults;  // one, unless the operator has said otherwise
  bool is_pinned = false;
  bool has_side_effects = false;  // once a server has taken it, it must not be sent again
  // With no other server to turn to, only a failed connection is worth another try.
  bool is_for_provider = false;
};

// The retries of one request.
class RetryPolicy {
 public:
  enum class Ruling { retry, over_budget, not_allowed };

  // `budget` may be null.
  RetryPolicy(RetryLimits limits, RetryBudget* budget);

  // For each attempt that has ended with nothing sent to the client.
  Ruling after(const Outcome& outcome, bool was_trial, TimePoint now);
  // Whether `after` would allow a retry if the present attempt's engine turned out to be frozen.
  bool may_leave_frozen_engine() const;
  // Whether any failure could be retried, so that the request can serve as a trial.
  bool is_movable() const { return !limits_.is_pinned && !limits_.has_side_effects; }

 private:
  RetryLimits limits_;
  RetryBudget* budget_;
  uint32_t failed_attempts_ = 0;
  uint32_t fault_retries_ = 0;
  bool has_left_frozen_engine_ = false;
  bool is_on_budget_ = false;  // the present attempt is a retry that the budget allowed
};

}  // namespace warmroute
