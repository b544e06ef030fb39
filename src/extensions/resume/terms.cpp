#include "extensions/resume/terms.h"

#include <algorithm>

#include "lib/base/text.h"
#include "protocol/token_guess.h"

namespace warmroute::resume {
namespace {

constexpr uint64_t kDefaultCompletionTokens = 16;

constexpr std::pair<std::string_view, Obstacle> kObstacleFields[] = {
    {"structured_outputs", Obstacle::structured_output},
    {"structural_tag", Obstacle::structured_output},
    {"guided_json", Obstacle::structured_output},
    {"guided_regex", Obstacle::structured_output},
    {"guided_choice", Obstacle::structured_output},
    {"guided_grammar", Obstacle::structured_output},
    // These look at the output alone, which a new engine takes for prompt. repetition_penalty
    // looks at both, so it carries over.
    {"presence_penalty", Obstacle::sampler_state},
    {"frequency_penalty", Obstacle::sampler_state},
    {"bad_words", Obstacle::sampler_state},
    {"repetition_detection", Obstacle::sampler_state},
    {"logits_processors", Obstacle::sampler_state},
    {"echo", Obstacle::prompt_kind},
    {"prompt_embeds", Obstacle::prompt_kind},
};

// The engine also takes a number that is written as a string.
std::optional<double> number_in(JsonValue value) {
  return value.is_string() ? parse_real(trim(value.escaped())) : value.number();
}

std::optional<uint64_t> count_in(JsonValue value) {
  const std::optional<double> number = number_in(value);
  if (!number || !(*number >= 0)) return std::nullopt;
  return static_cast<uint64_t>(std::min<double>(*number, UINT32_MAX));
}

bool is_set(JsonValue value) {
  if (value.is_array()) return !value.elements().empty();
  return !value.is_missing_or_null() && value.boolean() != false && number_in(value) != 0;
}

bool holds_media(JsonValue messages) {
  for (JsonValue message : messages.elements()) {
    for (JsonValue part : message["content"].elements()) {
      if (!part.is_string() && !part["type"].equals("text")) return true;
    }
  }
  return false;
}

std::optional<Obstacle> obstacle_in(const Request& request) {
  for (const auto& [key, obstacle] : kObstacleFields) {
    if (is_set(request.field(key))) return obstacle;
  }
  const JsonValue format = request.field("response_format");
  const JsonValue tool_choice = request.field("tool_choice");
  if ((is_set(format) && !format["type"].equals("text")) || tool_choice.is_object() ||
      tool_choice.equals("required")) {
    return Obstacle::structured_output;
  }
  if (runs_several_sequences(request)) return Obstacle::several_choices;
  if (!request.field("seed").is_missing_or_null() && number_in(request.field("temperature")) != 0) {
    return Obstacle::sampler_state;
  }
  return std::nullopt;
}

}  // namespace

Terms Terms::of(const Request& request) {
  Terms terms;
  terms.obstacle = obstacle_in(request);
  terms.is_chat = request.route().api == Api::chat;
  terms.wants_token_ids = is_set(request.field("return_token_ids"));
  terms.wants_usage = is_set(request.field("stream_options")["include_usage"]);
  terms.min_tokens = count_in(request.field("min_tokens")).value_or(0);
  terms.max_tokens = count_in(request.field("max_tokens"));
  if (terms.is_chat) {
    terms.offers_tools =
        is_set(request.field("tools")) && !request.field("tool_choice").equals("none");
    terms.has_media = holds_media(request.field("messages"));
    terms.wants_logprobs = is_set(request.field("logprobs"));
    if (auto limit = count_in(request.field("max_completion_tokens"))) terms.max_tokens = limit;
  } else {
    terms.wants_logprobs = !request.field("logprobs").is_missing_or_null();
    terms.max_tokens = terms.max_tokens.value_or(kDefaultCompletionTokens);
  }
  if (auto stops = StopStrings::read(request.field("stop"),
                                     is_set(request.field("include_stop_str_in_output")))) {
    terms.stops = std::move(*stops);
  } else {
    terms.obstacle = Obstacle::sampler_state;
  }
  return terms;
}

}  // namespace warmroute::resume
