#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace warmroute::resume {

// Why a stream cannot go on elsewhere.
enum class Obstacle : uint8_t {
  structured_output,
  several_choices,
  sampler_state,
  prompt_kind,
  tool_call,
  reasoning,
  no_token_ids,
  unclear_seam,
  other_context,
  memory,
  attempts,
  parser_state,
};

struct ObstacleText {
  std::string_view label;
  std::string_view clause;  // follows "It cannot be resumed, because"
};

inline constexpr auto kObstacleTexts = std::to_array<ObstacleText>({
    {"structured_output", "the grammar of a structured output would start again"},
    {"several_choices", "it has more than one choice"},
    {"sampler_state", "its seed, penalties or other sampler state would start again"},
    {"prompt_kind", "its prompt is echoed or is made of embeddings"},
    {"tool_call", "a tool call had begun"},
    {"reasoning", "the state of the engine's reasoning parser would be lost"},
    {"no_token_ids", "the engine did not report token ids"},
    {"unclear_seam", "the text that was sent does not end where a token does"},
    {"other_context", "another engine could not be given exactly the same tokens"},
    {"memory", "it was too large to keep; see --resume-max-memory"},
    {"attempts", "it has had all of --resume-max-attempts"},
    {"parser_state", "the next engine's parser would take the rest for the start of an answer"},
});

constexpr const ObstacleText& text_of(Obstacle obstacle) {
  return kObstacleTexts[static_cast<size_t>(obstacle)];
}

}  // namespace warmroute::resume
