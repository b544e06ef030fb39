#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "placement/auto/answers.h"
#include "placement/auto/checkpoints.h"

namespace warmroute::automatic {

// A prompt that was answered. A later prompt that begins with it, as far as its last checkpoint, is
// its conversation's next turn.
struct Turn {
  uint64_t key = 0;  // the hash of its last checkpoint

  TimePoint ended_at;
  uint32_t tokens = 0;
  uint32_t answer_tokens = 0;
  EngineSlot engine = 0;
  uint8_t kind = 0;  // of its answer

  bool was_evicted = false;
  bool has_returned = false;
};

// Recognises conversations by their prefixes, and learns how soon they return.
class Turns {
 public:
  // The turn whose last checkpoint is the latest of these that lies past `least_tokens`.
  std::optional<Turn> find(std::span<const Checkpoint> checkpoints, double least_tokens) const;
  // The share of turns of this kind whose next turn came in time.
  double return_share(size_t kind) const { return counts_of(kind).share(); }
  // The mean time from an answer to such a next turn.
  double gap_s() const { return gap_s_; }

  void add(const Turn& turn);
  void mark_evicted(uint64_t key);
  // The next turn has come `gap_s` after this one ended, which is in time.
  void count_return(const Turn& turn, double gap_s, const Tuning& tuning);
  void count_end(size_t kind, const Tuning& tuning);

 private:
  struct Counts {
    double ended = 0;
    double returned = 0;

    double share() const { return std::min(returned / (ended + 1), 1.0); }
  };

  // First turns are told apart by their length, and all later turns count as one kind.
  const Counts& counts_of(size_t kind) const { return counts_[std::min(kind, counts_.size() - 1)]; }
  Counts& counts_of(size_t kind) { return counts_[std::min(kind, counts_.size() - 1)]; }

  std::vector<Turn> turns_;  // by key; a collision overwrites
  std::array<Counts, AnswerForecast::kSizeClasses + 1> counts_;
  double gap_s_ = 0;
  double gaps_ = 0;
};

}  // namespace warmroute::automatic
