#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "fleet/turns.h"
#include "lib/base/clock.h"

namespace warmroute {

// Sums over the requests that `auto` follows on one engine.
struct LoadLevel {
  double requests = 0;
  double context_tokens = 0;    // what each decode step reads
  double memory_tokens = 0;     // the same, with a shared start counted once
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

// Where this router's policies and the other replicas' tell each other of their load on one
// engine. Levels are absolute and events matter only briefly, so what is lost does no lasting harm.
// Any thread.
class LoadBoard {
 public:
  static constexpr size_t kMaxEvents = 256;

  struct HeardEvent {
    FlightEvent event;
    TimePoint at;
  };
  struct PeerNews {
    LoadLevel level;
    Turns turns;
    std::vector<HeardEvent> events;
  };
  // How far one reader has come.
  struct Cursor {
    uint64_t version = 0;
    uint64_t events = 0;
  };

  uint64_t next_flight() { return ++flights_; }
  void add_own(const LoadLevel& change);
  void tell(const FlightEvent& event);
  // Gives this router's level, and moves the events since the last call into `events`.
  LoadLevel take_own(std::vector<FlightEvent>& events);

  void hear(const LoadLevel& of_all_peers, std::span<const FlightEvent> events, TimePoint now);
  void set_turns(const Turns& turns);
  bool has_news(const Cursor& cursor) const {
    return version_.load(std::memory_order_relaxed) != cursor.version;
  }
  // Moves the cursor past the events that it gives.
  PeerNews read_peers(Cursor& cursor) const;

 private:
  std::atomic<uint64_t> flights_ = 0;
  std::atomic<uint64_t> version_ = 0;
  mutable std::mutex mutex_;
  LoadLevel own_;
  std::vector<FlightEvent> unsent_;
  LoadLevel peers_;
  Turns turns_;
  std::deque<HeardEvent> heard_;  // the latest
  uint64_t heard_count_ = 0;
};

}  // namespace warmroute
