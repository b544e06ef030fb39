#include "fleet/load_board.h"

#include <algorithm>
#include <utility>

namespace warmroute {

LoadLevel& LoadLevel::operator+=(const LoadLevel& other) {
  requests += other.requests;
  context_tokens += other.context_tokens;
  memory_tokens += other.memory_tokens;
  remaining_tokens += other.remaining_tokens;
  return *this;
}

void LoadBoard::add_own(const LoadLevel& change) {
  std::lock_guard lock(mutex_);
  own_ += change;
  // Rounding errors must not add up.
  if (own_.requests == 0) own_ = {};
}

void LoadBoard::tell(const FlightEvent& event) {
  std::lock_guard lock(mutex_);
  if (unsent_.size() < kMaxEvents) unsent_.push_back(event);
}

LoadLevel LoadBoard::take_own(std::vector<FlightEvent>& events) {
  std::lock_guard lock(mutex_);
  events = std::exchange(unsent_, {});
  return own_;
}

void LoadBoard::hear(const LoadLevel& of_all_peers, std::span<const FlightEvent> events,
                     TimePoint now) {
  std::lock_guard lock(mutex_);
  peers_ = of_all_peers;
  for (const FlightEvent& event : events) {
    if (heard_.size() == kMaxEvents) heard_.pop_front();
    heard_.push_back({event, now});
  }
  heard_count_ += events.size();
  ++version_;
}

void LoadBoard::set_turns(const Turns& turns) {
  std::lock_guard lock(mutex_);
  turns_ = turns;
  ++version_;
}

LoadBoard::PeerNews LoadBoard::read_peers(Cursor& cursor) const {
  std::lock_guard lock(mutex_);
  const size_t unread = std::min<uint64_t>(heard_count_ - cursor.events, heard_.size());
  cursor = {version_, heard_count_};
  return {peers_, turns_, {heard_.end() - static_cast<ptrdiff_t>(unread), heard_.end()}};
}

}  // namespace warmroute
