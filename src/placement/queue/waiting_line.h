#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "placement/plan.h"
#include "placement/queue/queue_settings.h"

namespace warmroute {

// What one pool's queue holds now. It outlives a reload, and so do the bounds. Any thread.
struct QueueLevel {
  std::atomic<size_t> requests = 0;
  std::atomic<size_t> bytes = 0;
};

struct WaitingLane;

// A request that waits at the router.
struct Waiter {
  std::shared_ptr<RequestFacts> facts;
  std::function<void()> wake;
  TimePoint arrived_at;
  Demand demand;
  TimePoint polls_at = TimePoint::min();  // when its own thread will next poll
  TimePoint refresh_at;                   // when its cache matches become stale
  TimePoint offer_at;                     // when its best engine is expected to have room
  EngineSlot best_engine = 0;
  uint64_t review = 0;  // the last review that reached it
  std::optional<Placement> outcome;

  // Set by WaitingLine.
  uint64_t number = 0;  // in order of arrival, so that waiters that tie never swap places
  std::tuple<bool, int64_t, TimePoint, uint64_t> place;
  std::shared_ptr<WaitingLane> lane;
  uint64_t candidates_key = 0;
};

struct ByPlace {
  bool operator()(const Waiter* a, const Waiter* b) const { return a->place < b->place; }
};

// The waiters that have the same candidates.
struct WaitingLane {
  SharedCandidates candidates;
  std::set<Waiter*, ByPlace> waiters;
};

// The waiting requests, ordered by priority and then by arrival time plus a handicap for their
// work. The handicap is bounded, so no request starves; and one that has used half of its time goes
// before all that have not, whatever their priority.
class WaitingLine {
 public:
  WaitingLine(const QueueSettings& settings, std::shared_ptr<QueueLevel> level)
      : settings_(settings), level_(std::move(level)) {}

  bool empty() const { return waiters_.empty(); }
  size_t size() const { return waiters_.size(); }
  auto begin() const { return waiters_.begin(); }
  auto end() const { return waiters_.end(); }
  const QueueSettings& settings() const { return settings_; }
  // The first waiter of each lane, in order.
  std::vector<Waiter*> lane_heads() const;

  // Inserts the waiter, or moves it to the place that it has earned by now.
  void put(Waiter& waiter, const SharedCandidates& candidates, TimePoint now);
  void erase(Waiter& waiter);

  // When the waiter will have used half of its time.
  TimePoint promotion_time(const Waiter& waiter) const {
    return waiter.arrived_at + settings_.max_wait / 2;
  }
  // The priority with which room is reserved for the waiter.
  static int64_t reserving_priority(const Waiter& waiter, TimePoint now);
  // Who must go if `newcomer` has taken the line past a bound: the last in line if it is less
  // urgent, or else the newcomer. Null if the line is within its bounds.
  Waiter* surplus(Waiter& newcomer) const;

 private:
  std::shared_ptr<WaitingLane> lane_for(const SharedCandidates& candidates);

  const QueueSettings settings_;
  const std::shared_ptr<QueueLevel> level_;
  std::set<Waiter*, ByPlace> waiters_;
  std::vector<std::shared_ptr<WaitingLane>> lanes_;  // none is empty
  uint64_t arrivals_ = 0;
};

}  // namespace warmroute
