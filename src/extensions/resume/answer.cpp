#include "extensions/resume/answer.h"

#include <algorithm>

#include "extensions/resume/stop_strings.h"

namespace warmroute::resume {
namespace {

constexpr size_t kComparedBytes = 16;
constexpr size_t kMaxBytesPerCharacter = 4;
constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

}  // namespace

std::span<const uint32_t> Answer::last_tokens() const {
  // Enough even at one byte a token, with a margin, since a tokenizer decodes a start differently.
  const size_t wanted = 2 * kComparedBytes + kMaxBytesPerCharacter * characters_held_by_engine;
  return std::span(context).last(std::min(wanted, context.size()));
}

void Answer::settle(std::string_view decoded) {
  const std::string_view tail =
      std::string_view(text).substr(text.size() - std::min(text.size(), kComparedBytes));
  for (size_t held : {characters_held_by_engine, size_t{0}}) {
    const std::string_view shown = without_last_characters(decoded, held);
    if (decoded.ends_with(kReplacementCharacter) || !shown.ends_with(tail)) continue;
    text += decoded.substr(shown.size());
    characters_held_by_engine = 0;
    is_settled = true;
    return;
  }
  if (output_tokens <= 1) {
    obstacle = Obstacle::unclear_seam;
    return;
  }
  context.pop_back();
  --output_tokens;
}

}  // namespace warmroute::resume
