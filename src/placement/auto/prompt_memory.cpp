#include "placement/auto/prompt_memory.h"

#include <algorithm>

namespace warmroute::automatic {
namespace {

double own_tokens(std::span<const Checkpoint> checkpoints, double tokens) {
  return tokens - (checkpoints.empty() ? 0 : checkpoints.back().tokens);
}

double longest_prefix(std::span<const Checkpoint> checkpoints, auto is_shared) {
  auto unshared = std::ranges::partition_point(checkpoints, is_shared, &Checkpoint::hash);
  return unshared == checkpoints.begin() ? 0 : std::prev(unshared)->tokens;
}

}  // namespace

double PromptMemory::shared_with_running(std::span<const Checkpoint> checkpoints) const {
  return longest_prefix(checkpoints, [this](uint64_t hash) {
    const auto segment = segments_.find(hash);
    return segment != segments_.end() && segment->second.running > 0;
  });
}

double PromptMemory::shared_with_any(std::span<const Checkpoint> checkpoints) const {
  return longest_prefix(checkpoints, [this](uint64_t hash) { return segments_.contains(hash); });
}

double PromptMemory::pooled_tokens(std::span<const Checkpoint> checkpoints, double users) const {
  double pooled = 0;
  for (const Checkpoint& checkpoint : checkpoints) {
    auto segment = segments_.find(checkpoint.hash);
    if (segment == segments_.end() || segment->second.running < users) break;
    pooled = std::max(pooled, checkpoint.tokens * (1 - 1.0 / segment->second.running));
  }
  return pooled;
}

void PromptMemory::add(std::span<const Checkpoint> checkpoints, double tokens, State state) {
  const bool runs = state == State::running;
  uint32_t start = 0;
  for (const Checkpoint& checkpoint : checkpoints) {
    Segment& segment = segments_[checkpoint.hash];
    if (segment.users++ == 0) all_tokens_ += segment.tokens = checkpoint.tokens - start;
    if (runs && segment.running++ == 0) running_tokens_ += segment.tokens;
    start = checkpoint.tokens;
  }
  all_tokens_ += own_tokens(checkpoints, tokens);
  if (runs) running_tokens_ += own_tokens(checkpoints, tokens);
}

void PromptMemory::remove(std::span<const Checkpoint> checkpoints, double tokens, State state) {
  const bool ran = state == State::running;
  for (const Checkpoint& checkpoint : checkpoints) {
    const auto found = segments_.find(checkpoint.hash);
    Segment& segment = found->second;
    if (ran && --segment.running == 0) running_tokens_ -= segment.tokens;
    if (--segment.users > 0) continue;
    all_tokens_ -= segment.tokens;
    segments_.erase(found);
  }
  all_tokens_ -= own_tokens(checkpoints, tokens);
  if (ran) running_tokens_ -= own_tokens(checkpoints, tokens);
}

}  // namespace warmroute::automatic
