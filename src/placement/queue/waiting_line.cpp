#include "placement/queue/waiting_line.h"

#include <algorithm>

namespace warmroute {

std::vector<Waiter*> WaitingLine::lane_heads() const {
  std::vector<Waiter*> heads;
  heads.reserve(lanes_.size());
  for (const auto& lane : lanes_) heads.push_back(*lane->waiters.begin());
  std::ranges::sort(heads, ByPlace());
  return heads;
}

void WaitingLine::put(Waiter& waiter, const SharedCandidates& candidates, TimePoint now) {
  take_out(waiter);
  if (waiter.number == 0) waiter.number = ++arrivals_;
  // A change that one waiter sees is passed on to its whole lane, because most waiters poll rarely.
  // One that it does not apply to finds that out at its next poll, and changes lanes.
  if (waiter.lane && waiter.candidates_key != candidates->key()) {
    waiter.lane->candidates = candidates;
  }
  waiter.candidates_key = candidates->key();
  waiter.lane = lane_for(candidates);

  if (now >= promotion_time(waiter)) {
    waiter.place = {false, 0, waiter.arrived_at, waiter.number};
  } else {
    const double delay_s = std::min(waiter.demand.handicap_s, to_seconds(settings_.max_wait / 2));
    waiter.place = {true, waiter.facts->priority, waiter.arrived_at + from_seconds(delay_s),
                    waiter.number};
  }
  tenants_.insert(waiter);
  ++size_;
  tenants_.settle();
  waiter.lane->waiters.insert(&waiter);
  ++level_->requests;
  level_->bytes += waiter.facts->body_bytes;
}

void WaitingLine::erase(Waiter& waiter) {
  take_out(waiter);
  tenants_.settle();
}

void WaitingLine::take_out(Waiter& waiter) {
  if (waiter.tenant == nullptr) return;
  tenants_.erase(waiter);
  --size_;
  waiter.lane->waiters.erase(&waiter);
  if (waiter.lane->waiters.empty()) std::erase(lanes_, waiter.lane);
  --level_->requests;
  level_->bytes -= waiter.facts->body_bytes;
}

int64_t WaitingLine::reserving_priority(const Waiter& waiter, TimePoint now) {
  const bool is_old = to_seconds(now - waiter.arrived_at) > waiter.demand.reserves_after_s;
  return is_old ? INT64_MIN : waiter.facts->priority;
}

Waiter* WaitingLine::surplus(Waiter& newcomer) const {
  if (level_->requests <= settings_.max_requests && level_->bytes <= settings_.max_bytes) {
    return nullptr;
  }
  if (newcomer.facts->body_bytes > settings_.max_bytes) return &newcomer;
  const TenantLine& fullest = tenants_.fullest(newcomer, level_->bytes > settings_.max_bytes);
  Waiter* last = *fullest.waiters.rbegin();
  return &fullest != newcomer.tenant || last->facts->priority > newcomer.facts->priority
             ? last
             : &newcomer;
}

std::shared_ptr<WaitingLane> WaitingLine::lane_for(const SharedCandidates& candidates) {
  for (const auto& lane : lanes_) {
    if (lane->candidates->key() == candidates->key()) return lane;
  }
  return lanes_.emplace_back(std::make_shared<WaitingLane>(WaitingLane{candidates}));
}

}  // namespace warmroute
