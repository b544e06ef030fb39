#pragma once

#include <atomic>
#include <memory>
#include <set>
#include <vector>

#include "placement/queue/queue_settings.h"
#include "placement/queue/tenant_lines.h"

namespace warmroute {

// What one pool's queue holds now. It outlives a reload, and so do the bounds. Any thread.
struct QueueLevel {
  std::atomic<size_t> requests = 0;
  std::atomic<size_t> bytes = 0;
};

// The waiters that have the same candidates.
struct WaitingLane {
  SharedCandidates candidates;
  std::set<Waiter*, ByPlace> waiters;
  uint64_t review = 0;  // the last review that left one of them at the front
};

// The waiting requests. Those of one tenant are ordered by priority and then by arrival time plus a
// handicap for their work. The handicap is bounded, so no request starves; and one that has used
// half of its time goes before all that have not, whatever their priority.
class WaitingLine {
 public:
  WaitingLine(const QueueSettings& settings, std::shared_ptr<QueueLevel> level)
      : settings_(settings), level_(std::move(level)) {}

  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }
  TenantLines& tenants() { return tenants_; }
  const TenantLines& tenants() const { return tenants_; }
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
  // Who must go if `newcomer` has taken the line past a bound: the last waiter of the tenant that
  // most exceeds its share. If that is the newcomer's own, the last goes only if it is less urgent,
  // and otherwise the newcomer. Null if the line is within its bounds.
  Waiter* surplus(Waiter& newcomer) const;

 private:
  void take_out(Waiter& waiter);
  std::shared_ptr<WaitingLane> lane_for(const SharedCandidates& candidates);

  const QueueSettings settings_;
  const std::shared_ptr<QueueLevel> level_;
  size_t size_ = 0;
  TenantLines tenants_;
  std::vector<std::shared_ptr<WaitingLane>> lanes_;  // none is empty
  uint64_t arrivals_ = 0;
};

}  // namespace warmroute
