#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace warmroute {

enum class FeedState {
  connecting,
  replaying,
  live,
  ambiguous,  // it cannot be told from another engine's
  unusable,   // the engine's cache has no full-attention layers
  doubted,    // its events keep disagreeing with what the engine does
};

std::string_view name_of(FeedState state);

inline constexpr std::string_view kEventFeedName = "vllm_events";
inline constexpr std::string_view kLmcacheFeedName = "lmcache";

// One of an engine's feeds.
struct FeedStatus {
  std::string engine_url;
  std::string_view feed;
  std::string source;  // the publisher's address, or the LMCache instance
  FeedState state = FeedState::connecting;
  // For vLLM's events.
  uint64_t batches = 0;
  uint64_t malformed = 0;
  uint64_t gaps = 0;
  uint64_t resets = 0;
};

}  // namespace warmroute
