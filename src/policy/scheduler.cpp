#include "policy/scheduler.h"

namespace warmroute {

Leg& Leg::operator=(Leg&& other) noexcept {
  finish({}, started_at_);
  lease_ = std::move(other.lease_);
  rank_ = other.rank_;
  started_at_ = other.started_at_;
  scheduler_ = std::move(other.scheduler_);
  facts_ = std::move(other.facts_);
  return *this;
}

void Leg::first_output(TimePoint /*now*/) { lease_.start_decoding(); }

void Leg::more_output(uint32_t /*events*/, TimePoint /*now*/) {}

void Leg::finish(const Completion& completion, TimePoint now) {
  if (!lease_) return;
  if (scheduler_) scheduler_->policy_->confirm(*facts_, engine(), completion, now);
  lease_.release();
}

Scheduler::Scheduler(std::unique_ptr<Policy> policy)
    : policy_(std::move(policy)), needs_(policy_->needs()) {}

Result<Plan, Refusal> Scheduler::place(const std::shared_ptr<RequestFacts>& facts,
                                       const SharedCandidates& candidates, TimePoint now) {
  if (candidates->empty()) return fail(Refusal::no_engine);
  policy_->look_up(*facts, *candidates, now);

  Plan plan;
  std::unique_lock lock(mutex_);
  const Decision decision = policy_->choose(*facts, *candidates, now);
  if (decision.verdict == Decision::Verdict::no_prefill_engine) {
    return fail(Refusal::no_prefill_engine);
  }
  if (decision.verdict == Decision::Verdict::no_decode_engine) {
    return fail(Refusal::no_decode_engine);
  }
  plan.answer.lease_ = Lease(*(*candidates)[decision.engine].engine);
  if (decision.prefill_engine) {
    plan.prefill.lease_ = Lease(*(*candidates)[*decision.prefill_engine].engine);
  }
  lock.unlock();

  plan.handoff = decision.handoff;
  plan.forwards_priority = decision.forwards_priority;
  plan.reason = decision.reason;
  plan.answer.started_at_ = plan.prefill.started_at_ = now;
  if (facts->stage != Stage::decode) {
    Leg& first = plan.prefill ? plan.prefill : plan.answer;
    first.rank_ = decision.rank;
    first.scheduler_ = shared_from_this();
    first.facts_ = facts;
    policy_->remember(*facts, first.engine(), decision.rank, now);
  }
  return plan;
}

}  // namespace warmroute
