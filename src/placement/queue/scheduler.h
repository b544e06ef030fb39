#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <variant>
#include <vector>

#include "placement/plan.h"
#include "placement/queue/waiting_line.h"

namespace warmroute {

// A request's place in the queue, for the one thread that serves the request. Destroying it leaves
// the queue.
class Ticket {
 public:
  Ticket(Ticket&&) noexcept = default;
  ~Ticket();

  // `wake` is called when `poll` is due before `next_poll`. That happens on any thread, under the
  // pool's lock, so it must do no more than notify. Call `poll` once after this.
  void on_wake(std::function<void()> wake);
  // Gives the end of the wait, once. `candidates` are the current ones.
  std::optional<Placement> poll(const SharedCandidates& candidates, TimePoint now);
  // As of the last `poll`.
  TimePoint next_poll() const { return next_poll_; }

 private:
  friend class Scheduler;
  Ticket(std::shared_ptr<Scheduler> scheduler, std::unique_ptr<Waiter> waiter)
      : scheduler_(std::move(scheduler)), waiter_(std::move(waiter)) {}

  std::shared_ptr<Scheduler> scheduler_;
  std::unique_ptr<Waiter> waiter_;
  TimePoint next_poll_;
};

// Owns one pool's policy and queue, and decides who waits and who goes next. Every call is for any
// thread, and none blocks for longer than a review.
//
// A review offers the policy only the front of the queue: the first few waiters, and the first of
// each set of candidates. Any other waiter is offered when it polls, which it does less often the
// longer the queue is. So no event costs more in a long queue than in a short one. The tickets are
// the only timers, so a scheduler that a reload has replaced still serves the requests it holds.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  explicit Scheduler(std::unique_ptr<Policy> policy, const QueueSettings& settings = {},
                     std::shared_ptr<QueueLevel> level = std::make_shared<QueueLevel>());

  const Needs& needs() const { return policy_->needs(); }

  // Chooses engines and takes their leases, as one step. It never holds the request.
  Placement place(const std::shared_ptr<RequestFacts>& facts, const SharedCandidates& candidates,
                  TimePoint now);
  // The same, but the request waits if its best engine has no room.
  std::variant<Placement, Ticket> admit(const std::shared_ptr<RequestFacts>& facts,
                                        const SharedCandidates& candidates, TimePoint now);
  // What `admit` would decide now, without committing it.
  Decision dry_run(RequestFacts& facts, const SharedCandidates& candidates, DecisionTrace& trace,
                   TimePoint now);

  // How long a refused client should stay away: the wait so far of the request next in line.
  std::chrono::seconds retry_after(TimePoint now);
  std::optional<EngineTiming> timing();

  // A leg reports through these.
  CacheTracker& caches() { return policy_->caches(); }
  void on_first_output(Flight& flight, EngineSlot engine, TimePoint now);
  void on_more_output(Flight& flight, uint32_t events, TimePoint now);
  using Output = Leg::Output;
  // `answered` is null for a prefill leg.
  void on_finish(Flight& flight, const RequestFacts* answered, EngineSlot engine, Output output,
                 const Completion& completion, TimePoint now);

 private:
  friend class Ticket;

  std::optional<Placement> poll(Waiter& waiter, const SharedCandidates& candidates, TimePoint now,
                                TimePoint& polls_at);

  // The rest need the lock.
  // Threads read the clock before they take the lock, and a policy's time must not go back.
  TimePoint advance_to(TimePoint now) { return now_ = std::max(now_, now); }
  Query query_of(const RequestFacts& facts, const Candidates& candidates,
                 std::optional<Duration> waited) const;
  Decision decide(const RequestFacts& facts, const SharedCandidates& candidates,
                  std::optional<Duration> waited);
  Placement commit(const Decision& decision, const std::shared_ptr<RequestFacts>& facts,
                   const Candidates& candidates, std::optional<Duration> waited);
  void line_up(Waiter& waiter, const SharedCandidates& candidates);
  void review(std::optional<EngineSlot> progressed = std::nullopt);
  bool stays_at_front(Waiter& waiter, std::optional<EngineSlot> progressed);
  void offer(Waiter& waiter);
  void settle(Waiter& waiter, Placement placement);
  TimePoint next_poll(const Waiter& waiter) const;

  const std::unique_ptr<Policy> policy_;
  std::mutex mutex_;
  TimePoint now_;
  WaitingLine line_;
  uint64_t reviews_ = 0;
  std::vector<Reservation> reservations_;                // for the front of the queue
  std::vector<std::pair<uint64_t, int64_t>> reservers_;  // the tenant and the priority of each
};

}  // namespace warmroute
