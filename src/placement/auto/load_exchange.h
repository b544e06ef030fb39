#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "fleet/snapshot.h"
#include "placement/auto/load_board.h"

namespace warmroute {

using ReplicaId = uint64_t;

// One replica's load on one engine.
struct EngineLoad {
  std::string engine_id;
  uint32_t in_flight = 0;
  LoadLevel level;
  std::vector<FlightEvent> events;
};

struct LoadUpdate {
  bool is_complete = false;  // the replica has nothing on the engines that are left out
  std::vector<EngineLoad> engines;

  bool empty() const { return !is_complete && engines.empty(); }
};

// Gathers this router's load for the other replicas, and puts theirs on its engines. It does no I/O
// and reads no clock, so replay runs it too. For one thread.
class LoadExchange {
 public:
  static constexpr Duration kCompleteEvery = std::chrono::milliseconds(250);
  static constexpr Duration kPeerLifetime = std::chrono::seconds(3);
  static constexpr size_t kMaxPeers = 64;

  // Enables the boards.
  LoadExchange(ReplicaId self, std::shared_ptr<LoadBoards> boards)
      : self_(self), boards_(std::move(boards)) {
    boards_->enable();
  }

  // A moment that is the same for all replicas, from which their time slots are counted.
  void set_epoch(TimePoint epoch) { epoch_ = epoch; }
  TimePoint next_collection(TimePoint now) const {
    return next_beat(epoch_, TimeSlots::kSpacing, now);
  }

  void follow(const Snapshot& snapshot);

  // What has changed since the last call, or everything once in kCompleteEvery.
  LoadUpdate collect(TimePoint now);
  // Makes the next collection complete, for a peer that has just come.
  void send_all() { complete_at_ = {}; }

  bool has_engine(std::string_view id) const { return entries_.contains(id); }
  bool knows(ReplicaId peer) const { return received_at_.contains(peer); }
  size_t peer_count() const { return received_at_.size(); }
  // False if the peer is one too many.
  bool apply(ReplicaId peer, LoadUpdate update, TimePoint now);
  void forget(ReplicaId peer, TimePoint now);
  // Forgets the peers that were last heard from before `limit`, and gives their number.
  size_t forget_silent(TimePoint limit, TimePoint now);

 private:
  struct PeerLoad {
    uint32_t in_flight = 0;
    LoadLevel level;
    uint64_t message = 0;  // the last that named the engine
  };
  struct Entry {
    void post(std::span<const FlightEvent> events, TimePoint now) const;

    std::shared_ptr<Engine> engine;
    std::shared_ptr<LoadBoard> board;
    uint32_t sent_in_flight = 0;
    std::map<ReplicaId, PeerLoad> peers;
  };

  void post_slots() const;

  const ReplicaId self_;
  const std::shared_ptr<LoadBoards> boards_;
  TimePoint epoch_;
  Crowding crowding_;
  StringMap<Entry> entries_;  // by engine id
  std::map<ReplicaId, TimePoint> received_at_;
  uint64_t messages_ = 0;
  TimePoint complete_at_;
};

}  // namespace warmroute
