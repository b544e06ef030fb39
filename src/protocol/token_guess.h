#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace warmroute {

class Request;

// Vision models take some hundreds to a few thousand tokens for a picture.
inline constexpr size_t kMostBytesCountedOfMedia = 6000;

// Whether a member of this name holds a picture, a sound or a file.
bool holds_media(std::string_view key);

// The answers that one request asks for.
struct PromptCount {
  uint32_t prompts = 1;
  uint32_t choices = 1;  // for each prompt
  // Of the bytes of all the prompts.
  double first_share = 1;
  double longest_share = 1;
};

PromptCount count_prompts(const Request& request);

// Whether an engine would run several sequences for it: for several prompts, choices or beams.
bool runs_several_sequences(const Request& request);

// The tokens of a prompt that has not been tokenized. A picture, a sound or a file counts as a
// bounded guess, whatever its size. An upload counts as none.
uint32_t guess_prompt_tokens(const Request& request);

}  // namespace warmroute
