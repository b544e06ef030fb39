#pragma once

#include <optional>
#include <vector>

#include "placement/auto/timing.h"
#include "placement/auto/turns.h"
#include "placement/facts.h"

namespace warmroute::automatic {

// The service that `auto` tries to give a request, in seconds.
struct Goal {
  double first_token = 0;
  double per_token = 0;
};

// A request as the policy weighs it.
struct RequestEstimate {
  double prompt_tokens = 0;  // of all its prompts
  double prompts = 1;
  double sequences = 1;         // the answers that it asks for: prompts times choices
  double pooled_tokens = 0;     // see PromptMemory
  bool is_tokenized = false;    // or its length is a guess
  bool may_be_delayed = false;  // for the sake of others, although its engine has room
  int64_t priority = 0;
  uint64_t adapter = 0;
  bool adapter_needs_engines = false;  // it has a larger share of the requests than of the engines
  double waited_s = 0;
  Goal goal;
  Answer answer;  // of each sequence
  std::vector<Checkpoint> checkpoints;
  std::optional<Turn> earlier;  // the turn that it continues
  bool has_roles = false;       // its candidates do, and could split it
  Stage stage = Stage::whole;
  double other_leg_s = 0;  // what the other leg of a split request adds before the first token

  RequestEstimate as_leg(Stage part, double other_s) const {
    RequestEstimate leg = *this;
    leg.stage = part;
    leg.other_leg_s = other_s;
    if (part == Stage::decode) return leg;
    leg.answer.tokens = 0;
    leg.earlier.reset();
    return leg;
  }

  // Each prompt attends only to itself.
  Prefill prefill(double cached_tokens) const {
    const Prefill whole = Prefill::of(prompt_tokens, cached_tokens);
    return {whole.tokens, whole.pairs / prompts};
  }
  // What a decode step reads of the prompts. Choices share a prompt's memory, but each reads it.
  double context_tokens() const { return prompt_tokens * sequences / prompts; }
};

}  // namespace warmroute::automatic
