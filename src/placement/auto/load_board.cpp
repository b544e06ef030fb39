#include "placement/auto/load_board.h"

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

void LoadBoard::record(const FlightEvent& event) {
  std::lock_guard lock(mutex_);
  if (unsent_.size() < kMaxEvents) unsent_.push_back(event);
}

LoadLevel LoadBoard::take_own(std::vector<FlightEvent>& events) {
  std::lock_guard lock(mutex_);
  events = std::exchange(unsent_, {});
  return own_;
}

void LoadBoard::apply(const LoadLevel& of_all_peers, std::span<const FlightEvent> events,
                      TimePoint now) {
  std::lock_guard lock(mutex_);
  peers_ = of_all_peers;
  for (const FlightEvent& event : events) {
    if (received_.size() == kMaxEvents) received_.pop_front();
    received_.push_back({event, now});
  }
  received_count_ += events.size();
  ++version_;
}

void LoadBoard::set_slots(const TimeSlots& slots) {
  std::lock_guard lock(mutex_);
  slots_ = slots;
  ++version_;
}

LoadBoard::PeerUpdate LoadBoard::read_peers(Cursor& cursor) const {
  std::lock_guard lock(mutex_);
  const size_t unread = std::min<uint64_t>(received_count_ - cursor.events, received_.size());
  cursor = {version_, received_count_};
  return {peers_, slots_, {received_.end() - static_cast<ptrdiff_t>(unread), received_.end()}};
}

const std::shared_ptr<LoadBoards>& LoadBoards::of_process() {
  static const auto boards = std::make_shared<LoadBoards>();
  return boards;
}

std::shared_ptr<LoadBoard> LoadBoards::of(const Engine& engine) {
  if (!is_enabled_) return nullptr;
  std::lock_guard lock(mutex_);
  if (engine.slot >= by_slot_.size()) by_slot_.resize(engine.slot + 1);
  auto& [serial, board] = by_slot_[engine.slot];
  if (std::exchange(serial, engine.serial) != engine.serial) board = std::make_shared<LoadBoard>();
  return board;
}

}  // namespace warmroute
