#pragma once

#include <bitset>
#include <cstdint>
#include <optional>

namespace warmroute {

// How an engine's KV events disagree with what it does.
enum class EventDoubt : uint8_t { silent, other_tokens, too_many_hits, too_few_hits };

// Keeps the score of one engine's events. Single misses are usual, since a cache changes between a
// prediction and the engine's own lookup. So it takes most of the recent checks to raise a doubt.
class EventAudit {
 public:
  // The engine computed new blocks of a prompt, which its events should then have announced.
  // `has_others` says whether they announced any blocks meanwhile.
  void count_announcement(bool is_announced, bool has_others);
  // A reply has told how much of its prompt was cached.
  void count_hit(uint32_t predicted_tokens, uint32_t cached_tokens, uint32_t block_tokens);
  void count_request();

  std::optional<EventDoubt> doubt() const { return doubt_; }

 private:
  using Checks = std::bitset<16>;  // the latest, with a 1 for each that failed

  void count(Checks& checks, bool has_failed, EventDoubt doubt);

  Checks unannounced_;
  Checks overestimated_;
  Checks underestimated_;
  std::optional<EventDoubt> doubt_;
  uint32_t requests_left_ = 0;  // before the events get another chance
  uint32_t next_term_ = 256;
};

}  // namespace warmroute
