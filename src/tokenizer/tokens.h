#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace warmroute {

// A prompt's token ids. For a prompt with media, the ids of the text before the first item.
using Tokens = std::vector<uint32_t>;
using SharedTokens = std::shared_ptr<const Tokens>;

struct PromptTokens {
  SharedTokens ids;         // null if there are none
  bool is_partial = false;  // they end before the prompt does
};

}  // namespace warmroute
