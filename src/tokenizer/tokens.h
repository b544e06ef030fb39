#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace warmroute {

// A prompt's token ids. For a prompt with media, the ids of the text before the first item.
using Tokens = std::vector<uint32_t>;
using SharedTokens = std::shared_ptr<const Tokens>;

// <|start|>, with which each of gpt-oss's chats begins.
inline constexpr uint32_t kHarmonyStartToken = 200006;

struct PromptTokens {
  SharedTokens ids;         // null if there are none
  bool is_partial = false;  // they may match the engine's only for a prefix
};

}  // namespace warmroute
