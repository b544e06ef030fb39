#pragma once

#include <cstdint>
#include <span>

#include "extensions/resume/answer.h"
#include "extensions/resume/terms.h"
#include "protocol/request.h"

// The requests that the router sends for a stream that it may have to continue.
namespace warmroute::resume {

// False if the requests below would be too large to make on a loop, or to read back.
bool can_be_rewritten(const Request& request);

// The client's request, also asking for the ids of its prompt's and its answer's tokens.
Request with_token_ids(const Request& request);

// Asks for the text of these tokens.
Request detokenization(const Request& request, std::span<const uint32_t> tokens);

// Asks for the rest of the answer on /v1/completions, which takes tokens as they are.
Request completion_of(const Request& request, const Terms& terms, const Answer& answer,
                      uint64_t tokens_left);

// Asks for the rest on the chat route. Recent engines take the tokens. Others tokenize the text
// again, which may give other tokens, so check the prompt that the engine reports.
Request chat_continuing(const Request& request, const Terms& terms, const Answer& answer);

}  // namespace warmroute::resume
