#include "placement/plan.h"

#include <utility>

#include "placement/queue/scheduler.h"

namespace warmroute {

Leg& Leg::operator=(Leg&& other) noexcept {
  finish({}, started_at_);
  lease_ = std::move(other.lease_);
  rank_ = other.rank_;
  started_at_ = other.started_at_;
  scheduler_ = std::move(other.scheduler_);
  facts_ = std::move(other.facts_);
  flight_ = std::move(other.flight_);
  unreported_events_ = other.unreported_events_;
  return *this;
}

void Leg::first_output(TimePoint now) {
  lease_.start_decoding();
  if (!flight_ || !facts_->streaming) return;
  std::lock_guard lock(scheduler_->mutex_);
  flight_->first_output(scheduler_->advance_to(now));
  scheduler_->review();
}

void Leg::more_output(uint32_t events, TimePoint now) {
  unreported_events_ += events;
  if (!flight_ || unreported_events_ < Flight::kEventsPerReport) return;
  std::lock_guard lock(scheduler_->mutex_);
  flight_->more_output(std::exchange(unreported_events_, 0), scheduler_->advance_to(now));
}

void Leg::finish(const Completion& completion, TimePoint now) {
  if (!lease_) return;
  if (scheduler_) scheduler_->policy_->confirm(*facts_, engine(), completion, now);
  if (!flight_) return lease_.release();

  const auto flight = std::move(flight_);
  std::lock_guard lock(scheduler_->mutex_);
  now = scheduler_->advance_to(now);
  if (unreported_events_ > 0) flight->more_output(unreported_events_, now);
  flight->finish(completion, now);
  lease_.release();
  scheduler_->review();
}

}  // namespace warmroute
