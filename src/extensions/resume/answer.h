#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "extensions/resume/obstacle.h"

namespace warmroute::resume {

// An answer as far as the client has it. Tokens that have shown no text are left out: the next
// engine writes them again.
struct Answer {
  size_t kept_bytes() const { return context.capacity() * sizeof(uint32_t) + text.capacity(); }

  // The last tokens of the context, whose text settle() wants.
  std::span<const uint32_t> last_tokens() const;
  // Compares the text that the engine sent with `decoded`, that of last_tokens(). If they agree,
  // it adds what the engine held back and the answer is settled. If not, the last token has shown
  // none of its text, and is taken back.
  void settle(std::string_view decoded);

  // Set once the answer cannot be continued. From then on nothing grows.
  std::optional<Obstacle> obstacle;
  std::vector<uint32_t> context;  // the prompt's tokens, then the answer's
  size_t prompt_tokens = 0;
  size_t output_tokens = 0;
  std::string text;
  size_t sent_bytes = 0;  // of `text`; the rest may be the start of a stop string

  bool has_begun = false;  // the client has more than the role
  bool has_reasoned = false;
  bool is_reasoning = false;
  bool is_finished = false;
  // Whether `text` is known to be all the text of the tokens, and to end with a whole character.
  bool is_settled = true;
  size_t characters_held_by_engine = 0;
};

}  // namespace warmroute::resume
