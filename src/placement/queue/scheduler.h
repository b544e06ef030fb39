#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <variant>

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
  // model's lock, so it must only pass the news on. Call `poll` once after this.
  void on_wake(std::function<void()> wake);
  // The end of the wait, once. `candidates` are those of now.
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

// Owns one model's policy and queue. Every call is for any thread, and none blocks for longer than
// a review of the queue. It has no timer: one of the tickets keeps its time, so a scheduler that a
// reload has replaced still serves the requests that it holds.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  explicit Scheduler(std::unique_ptr<Policy> policy, const QueueSettings& settings = {},
                     std::shared_ptr<QueueLevel> level = std::make_shared<QueueLevel>());

  const Needs& needs() const { return needs_; }

  // Chooses engines and takes their leases, as one step. It never holds the request.
  Placement place(const std::shared_ptr<RequestFacts>& facts, const SharedCandidates& candidates,
                  TimePoint now);
  // The same, unless the policy would rather have the request wait.
  std::variant<Placement, Ticket> admit(const std::shared_ptr<RequestFacts>& facts,
                                        const SharedCandidates& candidates, TimePoint now);

  // What `admit` would decide now. It takes no lease, and changes no later decision.
  Decision dry_run(RequestFacts& facts, const SharedCandidates& candidates, DecisionTrace& trace,
                   TimePoint now);

  // How long a refused client should stay away: the wait so far of the request next in line.
  std::chrono::seconds retry_after(TimePoint now);

 private:
  friend class Leg;
  friend class Ticket;

  std::optional<Placement> poll(Waiter& waiter, const SharedCandidates& candidates, TimePoint now,
                                TimePoint& next_poll);
  void refresh(Waiter& waiter, const SharedCandidates& candidates, TimePoint now);
  Placement announce(Placement placement, TimePoint now) const;

  // The rest need the lock.
  // Threads read the clock before they take the lock, and a policy's time must not go back.
  TimePoint advance_to(TimePoint now) { return now_ = std::max(now_, now); }
  // With `waited`, the policy may hold the request.
  Decision ask_policy(const RequestFacts& facts, const SharedCandidates& candidates,
                      std::optional<Duration> waited);
  Placement carry_out(const Decision& decision, const std::shared_ptr<RequestFacts>& facts,
                      const Candidates& candidates);
  void line_up(Waiter& waiter);
  void review();
  void offer(Waiter& waiter);
  void settle(Waiter& waiter, Placement placement);
  void leave(Waiter& waiter);
  void keep_time();

  const std::unique_ptr<Policy> policy_;
  const Needs needs_;
  std::mutex mutex_;
  TimePoint now_;
  WaitingLine line_;
  TimePoint review_at_ = kNever;
  Waiter* timekeeper_ = nullptr;
  TimePoint timekeeper_polls_at_ = kNever;
};

}  // namespace warmroute
