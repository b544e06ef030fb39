#include "placement/queue/scheduler.h"

#include <algorithm>

#include "placement/decision_trace.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

// A waiting request looks at the fleet and its caches again after a quarter of its wait so far.
constexpr Duration kShortestRefresh = 50ms;
constexpr Duration kLongestRefresh = 1s;
// These keep a long queue cheap: far back in it, a request rests between offers.
constexpr size_t kAlwaysOffered = 6;
constexpr Duration kShortestRest = 2ms;
constexpr int kWaitPerRest = 16;

bool contains(const Candidates& candidates, const Leg& leg) {
  return !leg || std::ranges::any_of(candidates, [&leg](const Candidate& candidate) {
    return candidate.engine.get() == &leg.engine();
  });
}

}  // namespace

Ticket::~Ticket() {
  if (!waiter_) return;
  std::lock_guard lock(scheduler_->mutex_);
  scheduler_->leave(*waiter_);
  scheduler_->keep_time();
}

void Ticket::on_wake(std::function<void()> wake) {
  std::lock_guard lock(scheduler_->mutex_);
  waiter_->wake = std::move(wake);
}

std::optional<Placement> Ticket::poll(const SharedCandidates& candidates, TimePoint now) {
  return scheduler_->poll(*waiter_, candidates, now, next_poll_);
}

Scheduler::Scheduler(std::unique_ptr<Policy> policy, const QueueSettings& settings,
                     std::shared_ptr<QueueLevel> level)
    : policy_(std::move(policy)), needs_(policy_->needs()), line_(settings, std::move(level)) {}

Placement Scheduler::place(const std::shared_ptr<RequestFacts>& facts,
                           const SharedCandidates& candidates, TimePoint now) {
  if (candidates->empty()) return fail(Refusal::no_engine);
  policy_->look_up(*facts, *candidates, now);
  std::unique_lock lock(mutex_);
  advance_to(now);
  const Decision decision = ask_policy(*facts, candidates, std::nullopt);
  Placement placement = carry_out(decision, facts, *candidates);
  lock.unlock();
  return announce(std::move(placement), now);
}

std::variant<Placement, Ticket> Scheduler::admit(const std::shared_ptr<RequestFacts>& facts,
                                                 const SharedCandidates& candidates,
                                                 TimePoint now) {
  if (candidates->empty() || line_.settings().max_requests == 0) {
    return place(facts, candidates, now);
  }
  policy_->look_up(*facts, *candidates, now);
  std::unique_lock lock(mutex_);
  advance_to(now);
  if (line_.empty()) {
    policy_->begin_review(now_);
    const Decision decision = ask_policy(*facts, candidates, Duration());
    if (decision.kind != Decision::Kind::hold) {
      Placement placement = carry_out(decision, facts, *candidates);
      lock.unlock();
      return announce(std::move(placement), now);
    }
  }

  auto waiter = std::make_unique<Waiter>();
  waiter->facts = facts;
  waiter->candidates = candidates;
  waiter->arrived_at = now_;
  line_up(*waiter);
  review();
  while (Waiter* surplus = waiter->outcome ? nullptr : line_.surplus(*waiter)) {
    settle(*surplus, fail(Refusal::queue_full));
  }
  keep_time();
  if (!waiter->outcome) return Ticket(shared_from_this(), std::move(waiter));
  lock.unlock();
  return announce(std::move(*waiter->outcome), now);
}

Decision Scheduler::dry_run(RequestFacts& facts, const SharedCandidates& candidates,
                            DecisionTrace& trace, TimePoint now) {
  trace.is_dry_run = true;
  facts.trace = &trace;
  policy_->look_up(facts, *candidates, now);
  std::lock_guard lock(mutex_);
  advance_to(now);
  if (line_.settings().max_requests == 0) return ask_policy(facts, candidates, std::nullopt);
  // Behind a queue, it is weighed as the last request of the latest review.
  if (line_.empty()) policy_->begin_review(now_);
  return ask_policy(facts, candidates, Duration());
}

std::chrono::seconds Scheduler::retry_after(TimePoint now) {
  std::lock_guard lock(mutex_);
  const Duration waited = line_.empty() ? Duration() : now - (*line_.begin())->arrived_at;
  return std::clamp(std::chrono::ceil<std::chrono::seconds>(waited), 1s, 60s);
}

std::optional<Placement> Scheduler::poll(Waiter& waiter, const SharedCandidates& candidates,
                                         TimePoint now, TimePoint& next_poll) {
  const bool fleet_changed = candidates->key() != waiter.candidates->key();
  if (fleet_changed || now >= waiter.refresh_at) refresh(waiter, candidates, now);

  std::unique_lock lock(mutex_);
  if (advance_to(now) >= review_at_) review();
  const TimePoint deadline = deadline_after(waiter.arrived_at, line_.settings().max_wait);
  if (!waiter.outcome && (candidates->empty() || now_ >= deadline)) {
    settle(waiter, fail(candidates->empty() ? Refusal::no_engine : Refusal::queue_timeout));
    keep_time();
  }
  if (!waiter.outcome) {
    next_poll = std::min(deadline, waiter.refresh_at);
    if (&waiter == timekeeper_) timekeeper_polls_at_ = next_poll = std::min(next_poll, review_at_);
    return std::nullopt;
  }
  lock.unlock();

  Placement placement = std::move(*waiter.outcome);
  if (fleet_changed && placement &&
      !(contains(*candidates, placement->answer) && contains(*candidates, placement->prefill))) {
    return place(waiter.facts, candidates, now);
  }
  return announce(std::move(placement), now);
}

void Scheduler::refresh(Waiter& waiter, const SharedCandidates& candidates, TimePoint now) {
  std::unique_lock lock(mutex_);
  if (waiter.outcome || candidates->empty()) return;
  waiter.refreshing = true;
  lock.unlock();
  policy_->look_up(*waiter.facts, *candidates, now);
  lock.lock();
  waiter.refreshing = false;
  if (waiter.outcome) return;

  advance_to(now);
  if (candidates->key() != waiter.candidates->key()) review_at_ = now_;
  waiter.candidates = candidates;
  line_.erase(waiter);
  line_up(waiter);
}

Placement Scheduler::announce(Placement placement, TimePoint now) const {
  if (!placement) return placement;
  const Leg& first = placement->prefill ? placement->prefill : placement->answer;
  if (first.facts_) policy_->remember(*first.facts_, first.engine(), first.rank_, now);
  return placement;
}

Decision Scheduler::ask_policy(const RequestFacts& facts, const SharedCandidates& candidates,
                               std::optional<Duration> waited) {
  if (facts.trace != nullptr) facts.trace->begin(facts, candidates);
  return waited ? policy_->choose_or_hold(facts, *candidates, *waited, now_)
                : policy_->choose(facts, *candidates, now_);
}

Placement Scheduler::carry_out(const Decision& decision, const std::shared_ptr<RequestFacts>& facts,
                               const Candidates& candidates) {
  if (decision.kind == Decision::Kind::no_prefill_engine) {
    return fail(Refusal::no_prefill_engine);
  }
  if (decision.kind == Decision::Kind::no_decode_engine) {
    return fail(Refusal::no_decode_engine);
  }
  Plan plan;
  plan.answer.lease_ = Lease(*candidates[decision.engine].engine);
  if (decision.prefill_engine) {
    plan.prefill.lease_ = Lease(*candidates[*decision.prefill_engine].engine);
  }
  plan.handoff = decision.handoff;
  plan.forwards_priority = decision.forwards_priority;
  plan.reason = decision.reason;
  plan.answer.started_at_ = plan.prefill.started_at_ = now_;
  if (facts->stage != Stage::decode) {
    Leg& first = plan.prefill ? plan.prefill : plan.answer;
    first.rank_ = decision.rank;
    first.scheduler_ = shared_from_this();
    first.facts_ = facts;
    first.flight_ = policy_->follow(*facts, first.engine(), now_);
  }
  return plan;
}

void Scheduler::line_up(Waiter& waiter) {
  const Duration waited = now_ - waiter.arrived_at;
  waiter.refresh_at = now_ + std::clamp(waited / 4, kShortestRefresh, kLongestRefresh);
  line_.insert(waiter, policy_->handicap(*waiter.facts, *waiter.candidates, waited), now_);
}

void Scheduler::review() {
  review_at_ = kNever;
  if (line_.empty()) return;
  policy_->begin_review(now_);
  size_t ahead = 0;
  for (auto next = line_.begin(); next != line_.end();) {
    Waiter& waiter = **next++;
    if (waiter.refreshing) {
      review_at_ = now_;  // its own poll goes on to do that
      continue;
    }
    const bool is_resting =
        ahead >= kAlwaysOffered && waiter.offer_at > now_ && waiter.offer_at != kNever;
    if (!is_resting) offer(waiter);
    if (waiter.outcome) continue;
    review_at_ = std::min(review_at_, waiter.offer_at);
    ++ahead;
  }
  keep_time();
}

void Scheduler::offer(Waiter& waiter) {
  const Duration waited = now_ - waiter.arrived_at;
  const Decision decision = ask_policy(*waiter.facts, waiter.candidates, waited);
  if (decision.kind == Decision::Kind::hold) {
    waiter.offer_at = std::max(decision.review_at, now_ + kShortestRest + waited / kWaitPerRest);
  } else {
    settle(waiter, carry_out(decision, waiter.facts, *waiter.candidates));
  }
}

void Scheduler::settle(Waiter& waiter, Placement placement) {
  leave(waiter);
  waiter.outcome = std::move(placement);
  if (waiter.wake) waiter.wake();
}

void Scheduler::leave(Waiter& waiter) {
  line_.erase(waiter);
  if (timekeeper_ == &waiter) timekeeper_ = nullptr;
}

// Sees to it that some waiter polls when the next review is due.
void Scheduler::keep_time() {
  if (line_.empty()) return;
  if (!timekeeper_) {
    timekeeper_ = *std::prev(line_.end());
    timekeeper_polls_at_ = kNever;
  }
  if (review_at_ >= timekeeper_polls_at_) return;
  timekeeper_polls_at_ = review_at_;
  if (timekeeper_->wake) timekeeper_->wake();
}

}  // namespace warmroute
