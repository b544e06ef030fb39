#pragma once

#include "placement/auto/engine.h"

namespace warmroute::automatic {

void read_peer_update(EngineEstimate& engine, const Timing& timing, TimePoint now);

// Counts the other replicas' requests in the estimate as if they had been placed here. Call it
// before reading or changing the estimate, so that the backlog has them in their order.
inline void catch_up(EngineEstimate& engine, const Timing& timing, TimePoint now) {
  if (engine.board && engine.board->has_update(engine.peers.cursor)) {
    read_peer_update(engine, timing, now);
  }
}

// How long a request that has waited `waited_s` should still wait for this replica's time slot.
// It is zero unless colliding with the other replicas is likely to cost more than the wait.
double wait_for_slot_s(const TimeSlots& slots, const Rates& rates, double waited_s,
                       const Tuning& tuning, TimePoint now);

}  // namespace warmroute::automatic
