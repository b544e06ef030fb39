#include "engines/events/event_sequence.h"

#include <functional>

namespace warmroute {
namespace {

// vLLM's own replay buffer has 10,000.
constexpr size_t kMostRemembered = 10'000;

uint32_t hash_of(std::string_view payload) {
  return static_cast<uint32_t>(std::hash<std::string_view>()(payload));
}

}  // namespace

EventSequence::Standing EventSequence::standing_of_live(uint64_t sequence,
                                                        std::string_view payload) const {
  if (sequence >= next_) return sequence == next_ ? Standing::next : Standing::after_gap;
  uint64_t age = next_ - sequence;
  bool is_same = age <= replayed_.size() && replayed_[replayed_.size() - age] == hash_of(payload);
  return is_same ? Standing::replayed : Standing::restarted;
}

void EventSequence::note_live(uint64_t sequence) {
  next_ = sequence + 1;
  replayed_.clear();
}

void EventSequence::note_replayed(uint64_t sequence, std::string_view payload) {
  if (sequence != next_) replayed_.clear();
  if (replayed_.size() == kMostRemembered) replayed_.pop_front();
  replayed_.push_back(hash_of(payload));
  next_ = sequence + 1;
}

}  // namespace warmroute
