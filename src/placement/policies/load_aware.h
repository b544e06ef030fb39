#pragma once

#include "placement/table.h"

namespace warmroute {

// Takes the highest score, and the smallest URL on a tie:
//   matched tokens / prompt tokens - beta * (in flight - mean in flight) / max(1, mean in flight)
// If no engine holds any of the prompt, the session decides. A next turn stays with its chat,
// whatever the score, if other engines hold only a shorter prefix and its own is not far busier.
std::unique_ptr<Policy> make_load_aware(const PolicyContext& context, std::string_view model);

}  // namespace warmroute
