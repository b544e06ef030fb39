#include "placement/queue/scheduler.h"

#include <algorithm>

#include "lib/base/invariant.h"
#include "placement/decision_trace.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

// A waiter at the front looks up its candidates and their caches again after a quarter of its wait
// so far, within these bounds.
constexpr Duration kShortestRefresh = 50ms;
constexpr Duration kLongestRefresh = 1s;
constexpr Duration kShortestHold = 2ms;
constexpr uint64_t kNoReview = UINT64_MAX;
// A queue this long keeps the engines full whoever goes next, so its front is cut to a third, and
// a waiter behind the front is offered only if it is smaller, and so may fit where they do not.
constexpr size_t kLongQueue = 512;
// A waiter behind the front rests between polls for a share of its wait so far. The share is the
// queue's length over kLongQueue, so that the polls of a long queue do not add up.
constexpr double kLeastRestShare = 1.0 / 16;
constexpr Duration kLeastCountedWait = 32ms;

TimePoint next_refresh(const Waiter& waiter, TimePoint now) {
  return now + std::clamp((now - waiter.arrived_at) / 4, kShortestRefresh, kLongestRefresh);
}

bool is_among(const Candidates& candidates, const Leg& leg) {
  return !leg || candidates.in_slot(leg.engine().slot) == &leg.engine();
}

// Call it without the pool's lock, since writing to an index can be slow.
Placement with_prompt_remembered(Placement placement, TimePoint now) {
  if (!placement) return placement;
  placement->prefill.remember_prompt(now);
  placement->answer.remember_prompt(now);
  return placement;
}

}  // namespace

Ticket::~Ticket() {
  if (!waiter_) return;
  std::lock_guard lock(scheduler_->mutex_);
  scheduler_->line_.erase(*waiter_);
  scheduler_->review();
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
    : policy_(std::move(policy)), line_(settings, std::move(level)) {}

Placement Scheduler::place(const std::shared_ptr<RequestFacts>& facts,
                           const SharedCandidates& candidates, TimePoint now) {
  if (candidates->empty()) return fail(Refusal::no_engine);
  caches().look_up(*facts, *candidates, now);
  std::unique_lock lock(mutex_);
  advance_to(now);
  Placement placement = commit(decide(*facts, candidates, {}), facts, *candidates, {});
  lock.unlock();
  return with_prompt_remembered(std::move(placement), now);
}

std::variant<Placement, Ticket> Scheduler::admit(const std::shared_ptr<RequestFacts>& facts,
                                                 const SharedCandidates& candidates,
                                                 TimePoint now) {
  if (candidates->empty() || line_.settings().max_requests == 0) {
    return place(facts, candidates, now);
  }
  caches().look_up(*facts, *candidates, now);
  std::unique_lock lock(mutex_);
  advance_to(now);
  if (line_.empty()) {
    const Decision decision = decide(*facts, candidates, Duration());
    if (decision.kind != Decision::Kind::hold) {
      Placement placement = commit(decision, facts, *candidates, Duration());
      lock.unlock();
      return with_prompt_remembered(std::move(placement), now);
    }
  }

  auto waiter = std::make_unique<Waiter>(Waiter{.facts = facts, .arrived_at = now_});
  waiter->refresh_at = next_refresh(*waiter, now_);
  line_up(*waiter, candidates);
  while (Waiter* surplus = waiter->outcome ? nullptr : line_.surplus(*waiter)) {
    settle(*surplus, fail(Refusal::queue_full));
    review();
  }
  if (!waiter->outcome) return Ticket(shared_from_this(), std::move(waiter));
  lock.unlock();
  return with_prompt_remembered(std::move(*waiter->outcome), now);
}

Decision Scheduler::dry_run(RequestFacts& facts, const SharedCandidates& candidates,
                            DecisionTrace& trace, TimePoint now) {
  facts.trace = &trace;
  caches().look_up(facts, *candidates, now);
  std::lock_guard lock(mutex_);
  advance_to(now);
  const bool may_wait = line_.settings().max_requests > 0;
  return decide(facts, candidates, may_wait ? std::optional(Duration()) : std::nullopt);
}

std::chrono::seconds Scheduler::retry_after(TimePoint now) {
  std::lock_guard lock(mutex_);
  const Duration waited =
      line_.empty() ? Duration() : now - line_.tenants().next_after(kNoReview)->arrived_at;
  return std::clamp(std::chrono::ceil<std::chrono::seconds>(waited), 1s, 60s);
}

std::optional<EngineTiming> Scheduler::timing() {
  std::lock_guard lock(mutex_);
  return policy_->timing();
}

void Scheduler::on_first_output(Flight& flight, EngineSlot engine, TimePoint now) {
  std::lock_guard lock(mutex_);
  flight.first_output(advance_to(now));
  review(engine);
}

void Scheduler::on_more_output(Flight& flight, uint32_t events, TimePoint now) {
  std::lock_guard lock(mutex_);
  flight.more_output(events, advance_to(now));
}

void Scheduler::on_finish(Flight& flight, const RequestFacts* answered, EngineSlot engine,
                          Output output, const Completion& completion, TimePoint now) {
  std::lock_guard lock(mutex_);
  advance_to(now);
  if (output.unreported > 0) flight.more_output(output.unreported, now_);
  flight.finish(completion, now_);
  if (answered != nullptr && answered->tenant.id != 0)
    line_.tenants().correct(*answered, output.total, completion);
  review(engine);
}

std::optional<Placement> Scheduler::poll(Waiter& waiter, const SharedCandidates& candidates,
                                         TimePoint now, TimePoint& polls_at) {
  std::unique_lock lock(mutex_);
  now = advance_to(now);
  waiter.polls_at = TimePoint::min();

  // The engine that it was given may have stopped being a candidate since its last poll.
  if (waiter.outcome && *waiter.outcome &&
      !(is_among(*candidates, (*waiter.outcome)->answer) &&
        is_among(*candidates, (*waiter.outcome)->prefill))) {
    std::optional<Placement> stale = std::exchange(waiter.outcome, std::nullopt);
    if (!candidates->empty()) line_.put(waiter, candidates, now);
    waiter.offer_at = now;
    lock.unlock();
    stale.reset();
    return poll(waiter, candidates, now, polls_at);
  }

  if (!waiter.outcome && !candidates->empty()) line_up(waiter, candidates);
  const TimePoint deadline = deadline_after(waiter.arrived_at, line_.settings().max_wait);
  if (!waiter.outcome && (candidates->empty() || now >= deadline)) {
    settle(waiter, fail(candidates->empty() ? Refusal::no_engine : Refusal::queue_timeout));
    review();
  }
  if (!waiter.outcome) {
    polls_at = waiter.polls_at = std::min(deadline, next_poll(waiter));
    return std::nullopt;
  }
  lock.unlock();
  return with_prompt_remembered(std::move(*waiter.outcome), now);
}

Query Scheduler::query_of(const RequestFacts& facts, const Candidates& candidates,
                          std::optional<Duration> waited) const {
  return {
      facts,
      candidates,
      now_,
      waited,
      std::span(reservations_).first(waited ? reservations_.size() : 0),
      waited && (*waited > line_.settings().max_wait / 4 * 3 || line_.tenants().is_owed(facts))};
}

Decision Scheduler::decide(const RequestFacts& facts, const SharedCandidates& candidates,
                           std::optional<Duration> waited) {
  INVARIANT(!candidates->empty());
  if (facts.trace != nullptr) facts.trace->begin(facts, candidates);
  const Query query = query_of(facts, *candidates, waited);
  policy_->sync(query);
  Decision decision = policy_->choose(query);
  INVARIANT(decision.kind != Decision::Kind::hold && decision.engine < candidates->size());
  if (waited && decision.room_at > now_) decision.kind = Decision::Kind::hold;
  return decision;
}

Placement Scheduler::commit(const Decision& decision, const std::shared_ptr<RequestFacts>& facts,
                            const Candidates& candidates, std::optional<Duration> waited) {
  if (decision.kind == Decision::Kind::no_prefill_engine) return fail(Refusal::no_prefill_engine);
  if (decision.kind == Decision::Kind::no_decode_engine) return fail(Refusal::no_decode_engine);
  const Query query = query_of(*facts, candidates, waited);
  std::unique_ptr<Flight> flight = policy_->commit(query, decision);
  Engine& engine = *candidates[decision.engine].engine;
  Plan plan{.handoff = decision.handoff,
            .forwards_priority = decision.forwards_priority,
            .reason = decision.reason};
  auto tracking = [&](std::unique_ptr<Flight> own, std::optional<uint32_t> rank, Stage stage) {
    if (stage == Stage::decode && !own) return Leg::Tracking();
    return Leg::Tracking{shared_from_this(), facts, std::move(own), rank, stage};
  };
  if (decision.prefill_engine) {
    plan.answer = Leg(engine, tracking(policy_->commit_decode(query, decision, flight.get()),
                                       decision.decode_rank, Stage::decode));
    plan.prefill = Leg(*candidates[*decision.prefill_engine].engine,
                       tracking(std::move(flight), decision.rank, Stage::prefill));
  } else {
    plan.answer = Leg(engine, tracking(std::move(flight), decision.rank, facts->stage));
  }
  return plan;
}

// Updates the waiter's place, and offers it to the policy if that is due.
void Scheduler::line_up(Waiter& waiter, const SharedCandidates& candidates) {
  if (waiter.lane && waiter.candidates_key != candidates->key()) {
    waiter.offer_at = waiter.refresh_at = now_;
  }
  waiter.offer_at = std::min(waiter.offer_at, waiter.refresh_at);
  waiter.demand = policy_->demand(query_of(*waiter.facts, *candidates, now_ - waiter.arrived_at));
  line_.put(waiter, candidates, now_);
  review();
  if (waiter.outcome || waiter.offer_at > now_ || !line_.tenants().leads(waiter)) return;
  auto is_larger = [&](const Reservation& front) {
    return front.demand.tokens > waiter.demand.tokens;
  };
  if (line_.size() < kLongQueue || std::ranges::all_of(reservations_, is_larger)) offer(waiter);
}

// `progressed` is an engine on which a request has just had its first output or ended.
void Scheduler::review(std::optional<EngineSlot> progressed) {
  ++reviews_;
  reservations_.clear();
  reservers_.clear();
  size_t places = line_.settings().front_size;
  if (line_.size() >= kLongQueue) places = std::max<size_t>(places / 3, 1);
  while (places > 0 && reservations_.size() < line_.size()) {
    places -= stays_at_front(*line_.tenants().next_after(reviews_), progressed) ? 1 : 0;
  }
  if (reservations_.size() == line_.size()) return;
  for (Waiter* head : line_.lane_heads()) {
    const WaitingLane& lane = *head->lane;
    while (lane.review != reviews_ && !stays_at_front(*head, progressed) && !lane.waiters.empty()) {
      head = *lane.waiters.begin();
    }
  }
}

// Offers a waiter at the front if it may have room. If it has none, room is reserved for it.
bool Scheduler::stays_at_front(Waiter& waiter, std::optional<EngineSlot> progressed) {
  waiter.review = reviews_;
  if (waiter.offer_at <= now_ || (progressed && waiter.lane->candidates->index_of(*progressed))) {
    offer(waiter);
  }
  if (waiter.outcome) return false;
  reservations_.push_back(
      {waiter.best_engine, WaitingLine::reserving_priority(waiter, now_), waiter.demand});
  reservers_.push_back({waiter.facts->tenant.id, reservations_.back().priority});
  waiter.lane->review = reviews_;
  if (next_poll(waiter) < waiter.polls_at) {
    waiter.polls_at = TimePoint::min();
    if (waiter.wake) waiter.wake();
  }
  return true;
}

void Scheduler::offer(Waiter& waiter) {
  const SharedCandidates& candidates = waiter.lane->candidates;
  if (now_ >= waiter.refresh_at) {
    caches().look_up(*waiter.facts, *candidates, now_);
    waiter.refresh_at = next_refresh(waiter, now_);
  }
  // The room that is kept for another tenant's turn binds an equally urgent request too.
  for (size_t i = 0; line_.tenants().has_several() && i < reservers_.size(); ++i) {
    const auto [tenant, priority] = reservers_[i];
    const bool binds = tenant != waiter.facts->tenant.id && priority <= waiter.facts->priority;
    reservations_[i].priority = binds ? INT64_MIN : priority;
  }
  const Duration waited = now_ - waiter.arrived_at;
  const Decision decision = decide(*waiter.facts, candidates, waited);
  if (decision.kind != Decision::Kind::hold) {
    line_.tenants().charge(waiter, *(*candidates)[decision.engine].engine);
    return settle(waiter, commit(decision, waiter.facts, *candidates, waited));
  }
  waiter.best_engine = (*candidates)[decision.engine].engine->slot;
  waiter.offer_at = std::max(decision.room_at, now_ + kShortestHold);
}

void Scheduler::settle(Waiter& waiter, Placement placement) {
  line_.erase(waiter);
  waiter.outcome = std::move(placement);
  if (waiter.wake) waiter.wake();
}

TimePoint Scheduler::next_poll(const Waiter& waiter) const {
  const TimePoint due = std::min(waiter.offer_at, waiter.refresh_at);
  if (waiter.review == reviews_) return due;
  const double share = std::max(kLeastRestShare, static_cast<double>(line_.size()) / kLongQueue);
  const double waited_s = to_seconds(now_ - waiter.arrived_at + kLeastCountedWait);
  const TimePoint rested = std::max(due, now_ + from_seconds(share * waited_s));
  const TimePoint promotion = line_.promotion_time(waiter);
  return now_ < promotion ? std::min(rested, promotion) : rested;
}

}  // namespace warmroute
