#include "proxy/retry_policy.h"

#include <algorithm>
#include <utility>

namespace warmroute {
namespace {

// Beyond a first burst, failed retries add a tenth to the traffic, and one a second.
constexpr double kBurstOfFailedRetries = 16;
constexpr double kFailedRetriesPerRequest = 0.1;
constexpr double kFailedRetriesPerSecond = 1;
// Bounds the time that one request spends on a fleet that is all down.
constexpr uint32_t kMaxFailedAttempts = 32;

}  // namespace

void RetryBudget::on_request() {
  if (debt_.load(std::memory_order_relaxed) == 0) return;
  std::lock_guard lock(mutex_);
  debt_ = std::max(debt_ - kFailedRetriesPerRequest, 0.0);
}

void RetryBudget::on_failed_retry(TimePoint now) {
  std::lock_guard lock(mutex_);
  forgive(now);
  // Retries that were under way together may all fail, and must not block others for long.
  debt_ = std::min(debt_ + 1, 2 * kBurstOfFailedRetries);
}

bool RetryBudget::has_room(TimePoint now) {
  std::lock_guard lock(mutex_);
  forgive(now);
  return debt_ < kBurstOfFailedRetries;
}

void RetryBudget::forgive(TimePoint now) {
  if (now <= forgiven_until_) return;
  const double seconds = to_seconds(now - std::exchange(forgiven_until_, now));
  debt_ = std::max(debt_ - seconds * kFailedRetriesPerSecond, 0.0);
}

RetryPolicy::RetryPolicy(RetryLimits limits, RetryBudget* budget)
    : limits_(limits), budget_(budget) {
  if (budget_ != nullptr) budget_->on_request();
}

RetryPolicy::Ruling RetryPolicy::after(const Outcome& outcome, bool was_trial, TimePoint now) {
  const bool is_busy = outcome.verdict == Verdict::busy;
  const bool was_on_budget = std::exchange(is_on_budget_, false);
  if (outcome.verdict != Verdict::engine_fault && !is_busy && !outcome.is_misplaced()) {
    return Ruling::not_allowed;
  }
  if (was_on_budget) budget_->on_failed_retry(now);
  const bool may_leave = may_leave_frozen_engine();
  if (limits_.is_pinned || ++failed_attempts_ >= kMaxFailedAttempts) return Ruling::not_allowed;

  const bool is_unsent = outcome.has_fault(http::Fault::unreachable);
  const bool was_refused =
      is_unsent || outcome.is_misplaced() || (is_busy && outcome.status >= 400);
  if (limits_.has_side_effects && !was_refused) return Ruling::not_allowed;
  if (limits_.is_for_provider) {
    return outcome.error && fault_retries_++ < limits_.after_faults ? Ruling::retry
                                                                    : Ruling::not_allowed;
  }
  // These two put no load on any engine.
  if (is_unsent) return Ruling::retry;
  if (outcome.symptom == Symptom::freeze) {
    has_left_frozen_engine_ = true;
    ++fault_retries_;
    return may_leave ? Ruling::retry : Ruling::not_allowed;
  }

  const bool has_run = !was_refused && !is_busy && outcome.symptom != Symptom::empty_abort;
  if (has_run && fault_retries_++ >= limits_.after_faults.value_or(1)) return Ruling::not_allowed;
  // The router chose to risk a trial, so its client must not pay for that.
  if (was_trial || budget_ == nullptr) return Ruling::retry;
  is_on_budget_ = budget_->has_room(now);
  return is_on_budget_ ? Ruling::retry : Ruling::over_budget;
}

bool RetryPolicy::may_leave_frozen_engine() const {
  if (!is_movable() || failed_attempts_ + 1 >= kMaxFailedAttempts) return false;
  // By default an earlier fault does not use this up, since the alternative is to wait for ever.
  return limits_.after_faults ? fault_retries_ < *limits_.after_faults : !has_left_frozen_engine_;
}

}  // namespace warmroute
