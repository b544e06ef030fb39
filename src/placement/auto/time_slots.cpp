#include "placement/auto/time_slots.h"

#include <algorithm>
#include <cmath>

namespace warmroute {
namespace {

// Long enough to cover a burst that the time slots have spread out.
constexpr double kMomentSeconds = 0.015;
constexpr double kKeptPerRequest = 0.98;

}  // namespace

TimePoint TimeSlots::first_from(TimePoint time) const {
  if (round == Duration::zero()) return time;
  return std::max(time, next_beat(one_ends_at, round, time) - kLength);
}

TimePoint next_beat(TimePoint anchor, Duration period, TimePoint time) {
  const Duration past = (time - anchor) % period;
  return time - past + (past < Duration::zero() ? Duration::zero() : period);
}

void Crowding::count_own(double requests, TimePoint now) {
  fade(now);
  const double kept = std::pow(kKeptPerRequest, requests);
  requests_ = kept * requests_ + requests;
  met_tokens_ = kept * met_tokens_ + requests * recent_peer_tokens_;
  recent_requests_ += requests;
}

void Crowding::count_peers(double prefill_tokens, TimePoint now) {
  fade(now);
  met_tokens_ += recent_requests_ * prefill_tokens;
  recent_peer_tokens_ += prefill_tokens;
}

void Crowding::fade(TimePoint now) {
  if (now <= faded_at_) return;
  const double kept = std::exp(-to_seconds(now - faded_at_) / kMomentSeconds);
  recent_requests_ *= kept;
  recent_peer_tokens_ *= kept;
  faded_at_ = now;
}

}  // namespace warmroute
