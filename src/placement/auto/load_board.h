#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "fleet/engine.h"
#include "placement/auto/time_slots.h"

namespace warmroute {

// Sums over the requests that `auto` follows on one engine.
struct LoadLevel {
  double requests = 0;
  double context_tokens = 0;    // what each decode step reads
  double memory_tokens = 0;     // the same, with a shared prefix counted once
  double remaining_tokens = 0;  // expected of the answers

  LoadLevel& operator+=(const LoadLevel& other);
};

// A step in the life of one of those requests.
struct FlightEvent {
  enum class Step : uint8_t { sent, first_output, ended, withdrawn };

  Step step = Step::sent;
  uint64_t flight = 0;
  // These go with `sent`.
  double prefill_tokens = 0;
  double prefill_pairs = 0;
  uint32_t answer_kind = 0;
};

// The load on one engine: this router's, which is to be sent to the other replicas, and theirs.
// Levels are absolute and events matter only briefly, so a lost message does no lasting harm. Any
// thread.
class LoadBoard {
 public:
  static constexpr size_t kMaxEvents = 256;

  struct ReceivedEvent {
    FlightEvent event;
    TimePoint at;
  };
  struct PeerUpdate {
    LoadLevel level;
    TimeSlots slots;
    std::vector<ReceivedEvent> events;
  };
  // How far one reader has come.
  struct Cursor {
    uint64_t version = 0;
    uint64_t events = 0;
  };

  uint64_t next_flight() { return ++flights_; }
  void add_own(const LoadLevel& change);
  void record(const FlightEvent& event);
  // Gives this router's level, and moves the events since the last call into `events`.
  LoadLevel take_own(std::vector<FlightEvent>& events);

  void apply(const LoadLevel& of_all_peers, std::span<const FlightEvent> events, TimePoint now);
  void set_slots(const TimeSlots& slots);
  bool has_update(const Cursor& cursor) const {
    return version_.load(std::memory_order_relaxed) != cursor.version;
  }
  // Moves the cursor past the events that it gives.
  PeerUpdate read_peers(Cursor& cursor) const;

 private:
  std::atomic<uint64_t> flights_ = 0;
  std::atomic<uint64_t> version_ = 0;
  mutable std::mutex mutex_;
  LoadLevel own_;
  std::vector<FlightEvent> unsent_;
  LoadLevel peers_;
  TimeSlots slots_;
  std::deque<ReceivedEvent> received_;  // the latest
  uint64_t received_count_ = 0;
};

// A board for each engine, while load is shared among replicas. Any thread.
class LoadBoards {
 public:
  // The ones that the router's own policies use.
  static const std::shared_ptr<LoadBoards>& of_process();

  // Call it before serving begins.
  void enable() { is_enabled_ = true; }
  // Null unless they are enabled.
  std::shared_ptr<LoadBoard> of(const Engine& engine);

 private:
  std::atomic<bool> is_enabled_ = false;
  std::mutex mutex_;
  std::vector<std::pair<uint64_t, std::shared_ptr<LoadBoard>>>
      by_slot_;  // with the engine's serial
};

}  // namespace warmroute
