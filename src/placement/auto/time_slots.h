#pragma once

#include <chrono>

#include "lib/base/clock.h"

namespace warmroute {

// Replicas that place at the same moment all see the same engine as best, and no update is fast
// enough to stop them. So in bursts each places only in its own time slot. A slot ends as that
// replica's load is collected, and the next one begins when the update has arrived.
struct TimeSlots {
  static constexpr Duration kSpacing = std::chrono::milliseconds(5);
  static constexpr Duration kLength = std::chrono::milliseconds(3);

  TimePoint one_ends_at;    // the end of any of this replica's slots
  Duration round{};         // the time between its slots; zero if it is alone
  double crowd_tokens = 0;  // see Crowding

  // `time` itself if that is within a slot, and otherwise the start of the next.
  TimePoint first_from(TimePoint time) const;
};

// The next of `anchor` plus a whole number of periods that is later than `time`.
TimePoint next_beat(TimePoint anchor, Duration period, TimePoint time);

// Learns how many tokens of prefill the other replicas place at about the moment of one of this
// replica's requests.
class Crowding {
 public:
  void count_own(double requests, TimePoint now);
  void count_peers(double prefill_tokens, TimePoint now);
  double tokens() const { return requests_ > 0 ? met_tokens_ / requests_ : 0; }

 private:
  void fade(TimePoint now);

  // These two fade within milliseconds.
  double recent_requests_ = 0;
  double recent_peer_tokens_ = 0;
  TimePoint faded_at_;
  // And these over some tens of requests.
  double requests_ = 0;
  double met_tokens_ = 0;
};

}  // namespace warmroute
