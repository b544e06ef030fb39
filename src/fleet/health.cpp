#include "fleet/health.h"

#include <algorithm>
#include <utility>

namespace warmroute {
namespace {

using namespace std::chrono_literals;

// The wait before a trial starts here and doubles with each level, up to 8 s.
constexpr Duration kFirstTrialWait = 250ms;
constexpr uint32_t kHighestLevel = 5;
// From this level on, trials are also spaced by the traffic, so that they stay a small share of it
// at any rate. Light traffic would make that take too long, and so has a rule of its own.
constexpr uint32_t kTrickleLevel = 2;
constexpr uint32_t kRequestsPerTrial = 100;
constexpr Duration kWaitInLightTraffic = 20s;
constexpr uint32_t kRequestsPerTrialInLightTraffic = 4;
// An engine that is ejected again this soon keeps its back-off.
constexpr Duration kProbation = 30s;

}  // namespace

std::optional<EngineHealth::Ejection> EngineHealth::ejection() const {
  if (is_available()) return std::nullopt;
  std::lock_guard lock(mutex_);
  return is_ejected_ ? std::optional(latest_fault_) : std::nullopt;
}

std::optional<EngineHealth::Ejection> EngineHealth::failure() const {
  if (is_available()) return std::nullopt;
  std::lock_guard lock(mutex_);
  return is_ejected_ || is_past_threshold() ? std::optional(latest_fault_) : std::nullopt;
}

void EngineHealth::set_threshold(uint32_t faults) {
  std::lock_guard lock(mutex_);
  threshold_ = faults;
  if (faults > 0) return;
  is_ejected_ = false;
  update(last_trial_at_);
}

void EngineHealth::on_success(TimePoint started_at, TimePoint now) {
  last_success_.store(now, std::memory_order_relaxed);
  if (!is_in_doubt()) return;
  std::lock_guard lock(mutex_);
  // An engine that drains finishes its old requests, and fails every new one.
  if (is_ejected_ && !is_frozen() && started_at < ejected_at_) return;
  recover(now);
}

void EngineHealth::on_output(TimePoint started_at, TimePoint now) {
  if (!is_in_doubt()) return;
  std::lock_guard lock(mutex_);
  if (!fails_after_output_ && started_at >= std::max(failing_since_, ejected_at_)) recover(now);
}

void EngineHealth::on_busy(TimePoint now) {
  std::lock_guard lock(mutex_);
  is_in_doubt_ = true;
  if (!std::exchange(is_busy_, true) && faults_ == 0) failing_since_ = now;
  update(now);
}

EngineHealth::Run EngineHealth::on_fault(Ejection what, bool was_after_output, TimePoint now) {
  std::lock_guard lock(mutex_);
  is_in_doubt_ = true;
  if (faults_++ == 0) failing_since_ = now;
  latest_fault_ = std::move(what);
  fails_after_output_ = was_after_output;
  update(now);
  return run_;
}

void EngineHealth::confirm(Run run, TimePoint now) {
  std::lock_guard lock(mutex_);
  is_confirmed_ |= run == run_;
  update(now);
}

void EngineHealth::withdraw(Run run, TimePoint now) {
  std::lock_guard lock(mutex_);
  if (run == run_ && faults_ > 0) --faults_;
  update(now);
}

TimePoint EngineHealth::failing_since() const {
  std::lock_guard lock(mutex_);
  return failing_since_;
}

void EngineHealth::freeze(std::string cause, TimePoint now) {
  std::lock_guard lock(mutex_);
  is_in_doubt_ = true;
  is_frozen_ = true;
  if (faults_ == 0) failing_since_ = now;
  faults_ = std::max(faults_, threshold_);
  is_confirmed_ = true;
  fails_after_output_ = false;
  latest_fault_ = {std::move(cause)};
  update(now);
}

void EngineHealth::restore(TimePoint now) {
  std::lock_guard lock(mutex_);
  recover(now);
}

void EngineHealth::allow_trials(bool allows) {
  std::lock_guard lock(mutex_);
  allows_trials_ = allows;
}

bool EngineHealth::claim_trial(TimePoint now) {
  std::lock_guard lock(mutex_);
  if (is_available() || !allows_trials_) return false;
  passed_over_ = std::min(passed_over_ + 1, kRequestsPerTrial);
  const Duration waited = now - last_trial_at_;
  const bool has_seen_enough =
      back_off_level_ < kTrickleLevel || passed_over_ == kRequestsPerTrial ||
      (waited >= kWaitInLightTraffic && passed_over_ >= kRequestsPerTrialInLightTraffic);
  if (!has_seen_enough || waited < kFirstTrialWait * (1 << back_off_level_)) return false;
  back_off_level_ = std::min(back_off_level_ + 1, kHighestLevel);
  last_trial_at_ = now;
  passed_over_ = 0;
  return true;
}

void EngineHealth::recover(TimePoint now) {
  if (std::exchange(is_ejected_, false)) readmitted_at_ = now;
  ++run_;
  faults_ = 0;
  is_confirmed_ = fails_after_output_ = is_busy_ = false;
  allows_trials_ = true;
  is_in_doubt_ = false;
  is_frozen_ = false;
  update(now);
}

void EngineHealth::update(TimePoint now) {
  const bool is_failing = is_past_threshold();
  const bool available = !is_busy_ && !is_failing && !is_ejected_;
  if (is_available() && !available) {
    ++unavailable_engines;
    last_trial_at_ = now;
    passed_over_ = 0;
    if (!is_failing || !readmitted_at_ || now - *readmitted_at_ > kProbation) back_off_level_ = 0;
  } else if (!is_available() && available) {
    --unavailable_engines;
  }
  is_available_ = available;
  if (is_failing && is_confirmed_ && !std::exchange(is_ejected_, true)) {
    ejected_at_ = now;
    back_off_level_ = std::max(back_off_level_, kTrickleLevel);
  }
}

}  // namespace warmroute
