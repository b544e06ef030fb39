#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <tuple>

#include "placement/plan.h"
#include "placement/queue/queue_settings.h"

namespace warmroute {

// What one model's queue holds now. It outlives a reload, and so do the bounds. Any thread.
struct QueueLevel {
  std::atomic<size_t> requests = 0;
  std::atomic<size_t> bytes = 0;
};

// A request that waits at the router.
struct Waiter {
  std::shared_ptr<RequestFacts> facts;
  SharedCandidates candidates;
  std::function<void()> wake;
  TimePoint arrived_at;
  TimePoint refresh_at;         // when its candidates and their caches are next looked at
  TimePoint offer_at = kNever;  // as Decision::review_at
  bool refreshing = false;      // its own thread is writing `facts`
  std::optional<Placement> outcome;

 private:
  friend class WaitingLine;
  std::tuple<bool, int64_t, TimePoint, uint64_t> place_;
};

// The waiting requests, in the order of their turns: by priority, then by arrival plus handicap.
// A handicap is bounded, so no request is passed by its equals for ever; and one that has used
// half of its time goes before all that have not, whatever their priority.
class WaitingLine {
  struct ByPlace {
    bool operator()(const Waiter* a, const Waiter* b) const { return a->place_ < b->place_; }
  };

 public:
  WaitingLine(const QueueSettings& settings, std::shared_ptr<QueueLevel> level)
      : settings_(settings), level_(std::move(level)) {}

  bool empty() const { return waiters_.empty(); }
  auto begin() const { return waiters_.begin(); }
  auto end() const { return waiters_.end(); }
  const QueueSettings& settings() const { return settings_; }

  void insert(Waiter& waiter, Duration handicap, TimePoint now);
  void erase(Waiter& waiter);

  // Who must go if `newcomer` has taken the line past a bound: the last in line if it is less
  // urgent, or else the newcomer. Null if the line is within its bounds.
  Waiter* surplus(Waiter& newcomer) const;

 private:
  const QueueSettings settings_;
  const std::shared_ptr<QueueLevel> level_;
  std::set<Waiter*, ByPlace> waiters_;
  uint64_t insertions_ = 0;
};

}  // namespace warmroute
