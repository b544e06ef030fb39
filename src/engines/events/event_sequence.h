#pragma once

#include <cstdint>
#include <deque>
#include <string_view>

namespace warmroute {

// Where a batch stands in a publisher's numbering, which starts at 0 with each engine process.
class EventSequence {
 public:
  enum class Standing {
    next,
    after_gap,
    replayed,   // a replay has already brought it
    restarted,  // the numbers have fallen back
  };

  uint64_t next() const { return next_; }
  Standing standing_of_live(uint64_t sequence, std::string_view payload) const;

  void note_live(uint64_t sequence);
  void note_replayed(uint64_t sequence, std::string_view payload);

 private:
  uint64_t next_ = 0;
  // Hashes of the batches just before next_, if a replay brought them. They distinguish a live
  // batch that was also replayed from a batch of a restarted engine.
  std::deque<uint32_t> replayed_;
};

}  // namespace warmroute
