#pragma once

#include <cstdint>

namespace warmroute {

class Request;

// The tokens of a prompt that has not been tokenized. A picture, a sound or a file counts as a
// bounded guess, whatever its size. An upload counts as none.
uint32_t guess_prompt_tokens(const Request& request);

}  // namespace warmroute
