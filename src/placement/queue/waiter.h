#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <tuple>

#include "placement/plan.h"

namespace warmroute {

struct TenantLine;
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
  TenantLine* tenant = nullptr;  // null while it is not in line

  // Whether it has used half of its time.
  bool is_promoted() const { return !std::get<0>(place); }
};

struct ByPlace {
  bool operator()(const Waiter* a, const Waiter* b) const { return a->place < b->place; }
};

}  // namespace warmroute
