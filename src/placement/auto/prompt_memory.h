#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>

#include "placement/auto/checkpoints.h"

namespace warmroute::automatic {

// The KV memory that prompts take, with a shared prefix counted once. A prompt is running, or it is
// resting: its conversation is between turns, and it is cached but could be evicted.
class PromptMemory {
 public:
  enum class State { running, resting };

  double running_tokens() const { return running_tokens_; }
  double all_tokens() const { return all_tokens_; }
  // The prefix that it has in common with a running prompt, and with any.
  double shared_with_running(std::span<const Checkpoint> checkpoints) const;
  double shared_with_any(std::span<const Checkpoint> checkpoints) const;
  // When at least `users` running prompts share a prefix, its prefill cost is divided among them.
  // This is the part of it that the others bear.
  double pooled_tokens(std::span<const Checkpoint> checkpoints, double users) const;

  // The tokens past a prompt's last checkpoint are its own.
  void add(std::span<const Checkpoint> checkpoints, double tokens, State state = State::running);
  void remove(std::span<const Checkpoint> checkpoints, double tokens, State state = State::running);

 private:
  struct Segment {
    uint32_t users = 0;
    uint32_t running = 0;  // of those
    uint32_t tokens = 0;
  };

  absl::flat_hash_map<uint64_t, Segment> segments_;  // by the checkpoint that ends each
  double running_tokens_ = 0;
  double all_tokens_ = 0;
};

}  // namespace warmroute::automatic
