#pragma once

#include <deque>
#include <span>
#include <vector>

#include "placement/auto/load_exchange.h"
#include "simulation/replay/modelled_fleet.h"

namespace warmroute::replay {

// Carries load between the replicas of a replay, as often and as late as a real store would.
class ModelledStore {
 public:
  explicit ModelledStore(std::span<const ModelledFleet::View> views);

  // Call it before anything happens at `now`.
  void advance(TimePoint now);

 private:
  struct Replica {
    ReplicaId id;
    LoadExchange exchange;
    TimePoint collects_at;
  };
  struct Message {
    TimePoint arrives_at;
    ReplicaId from;
    LoadUpdate update;
  };

  std::vector<Replica> replicas_;
  std::deque<Message> under_way_;  // by arrival
};

}  // namespace warmroute::replay
