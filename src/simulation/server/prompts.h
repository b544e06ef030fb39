#pragma once

#include <optional>
#include <vector>

#include "lib/json/json_view.h"
#include "simulation/server/tokenizer.h"

// From a request's body to token ids. The three chat APIs share one template, so one conversation
// has the same ids in all of them. Nothing is returned for a body that has no such prompt.
namespace warmroute::sim {

std::optional<Tokens> chat_prompt(const Tokenizer& tokenizer, const JsonView& body);
std::optional<Tokens> messages_prompt(const Tokenizer& tokenizer, const JsonView& body);

// `earlier` is the whole context of the response that this one continues, or empty.
std::optional<Tokens> responses_prompt(const Tokenizer& tokenizer, const JsonView& body,
                                       Tokens earlier);

// A string, an array of ids, or an array of either. Empty for anything else.
std::vector<Tokens> plain_prompts(const Tokenizer& tokenizer, JsonValue value);

std::optional<Tokens> token_ids(JsonValue array);

}  // namespace warmroute::sim
