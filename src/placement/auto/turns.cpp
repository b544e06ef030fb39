#include "placement/auto/turns.h"

#include <algorithm>
#include <utility>

namespace warmroute::automatic {
namespace {

constexpr size_t kRememberedTurns = 1 << 15;

}  // namespace

std::optional<Turn> Turns::find(std::span<const Checkpoint> checkpoints,
                                double least_tokens) const {
  if (turns_.empty()) return std::nullopt;
  for (auto mark = checkpoints.rbegin(); mark != checkpoints.rend() && mark->tokens >= least_tokens;
       ++mark) {
    const Turn& turn = turns_[mark->hash % kRememberedTurns];
    if (turn.key == mark->hash) return turn;
  }
  return std::nullopt;
}

void Turns::add(const Turn& turn) {
  turns_.resize(kRememberedTurns);
  turns_[turn.key % kRememberedTurns] = turn;
}

void Turns::mark_evicted(uint64_t key) {
  if (Turn& turn = turns_[key % kRememberedTurns]; turn.key == key) turn.was_evicted = true;
}

void Turns::count_return(const Turn& turn, double gap_s, const Tuning& tuning) {
  Turn& kept = turns_[turn.key % kRememberedTurns];
  if (kept.key != turn.key || std::exchange(kept.has_returned, true)) return;
  ++counts_of(turn.kind).returned;
  gap_s_ += (gap_s - gap_s_) * std::max(1 / ++gaps_, tuning.mean_weight);
}

void Turns::count_end(size_t kind, const Tuning& tuning) {
  Counts& counts = counts_of(kind);
  const double kept = 1 - 1 / tuning.answer_memory;
  counts = {counts.ended * kept + 1, counts.returned * kept};
}

}  // namespace warmroute::automatic
