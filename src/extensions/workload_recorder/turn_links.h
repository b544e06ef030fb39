#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>

#include "protocol/text_chunks.h"

namespace warmroute {

// Finds the turn that a prompt continues: the longest earlier prompt that it begins with, if that
// had been answered when it came.
class TurnLinks {
 public:
  struct Turn {
    uint64_t id = 0;
    int64_t ended_ms = 0;
  };

  std::optional<Turn> find(std::span<const TextChunk> chunks, int64_t arrived_ms) const {
    // The last chunk is the whole prompt, and a prompt that is sent again is no next turn.
    for (size_t i = chunks.size() - 1; i-- > 0;) {
      for (const Turns* turns : {&newer_, &older_}) {
        const auto found = turns->find(chunks[i].hash);
        if (found != turns->end() && found->second.ended_ms <= arrived_ms) return found->second;
      }
    }
    return std::nullopt;
  }

  void add(std::span<const TextChunk> chunks, Turn turn) {
    if (newer_.size() == kGenerationSize) older_ = std::exchange(newer_, {});
    newer_[chunks.back().hash] = turn;
  }

 private:
  static constexpr size_t kGenerationSize = 1 << 16;
  using Turns = std::unordered_map<uint64_t, Turn>;

  Turns newer_;
  Turns older_;
};

}  // namespace warmroute
