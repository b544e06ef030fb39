#include "protocol/token_guess.h"

#include <algorithm>

#include "lib/base/text.h"
#include "lib/json/json_skip.h"
#include "protocol/request.h"

namespace warmroute {
namespace {

constexpr uint32_t kMostCounted = 1 << 12;

JsonValue list_of_prompts(const Request& request) {
  switch (request.route().api) {
    case Api::completions:
      return request.field("prompt");
    case Api::embeddings:
    case Api::pooling:
    case Api::classify:
      return request.field("input");
    case Api::chat_batch:
      return request.field("messages");
    default:
      return {};
  }
}

// The engine also takes a number or a truth value that is written as a string.
bool exceeds(JsonValue value, double most) {
  if (value.is_missing_or_null()) return false;
  const auto number = value.is_string() ? parse_real(trim(value.escaped())) : value.number();
  return number ? *number > most : value.boolean() != false;
}

bool has_several(JsonValue prompts) {
  auto item = prompts.elements().begin();
  // A list of numbers is one prompt.
  if (item == std::default_sentinel || item->type() == JsonType::number) return false;
  return ++item != std::default_sentinel;
}

}  // namespace

bool runs_several_sequences(const Request& request) {
  if (request.route().api == Api::generate)
    return exceeds(request.field("sampling_params")["n"], 1);
  const JsonValue prompt = request.field("prompt");
  const JsonValue embeddings = request.field("prompt_embeds");
  return exceeds(request.field("n"), 1) || exceeds(request.field("best_of"), 1) ||
         exceeds(request.field("use_beam_search"), 0) || has_several(prompt) ||
         has_several(embeddings) ||
         (!prompt.is_missing_or_null() && !embeddings.is_missing_or_null());
}

bool holds_media(std::string_view key) {
  return key == "url" || key == "image_url" || key == "data" || key == "file_data" ||
         key == "image_embeds" || key == "prompt_embeds";
}

PromptCount count_prompts(const Request& request) {
  PromptCount count;
  if (const auto n = request.field("n").integer(); n && request.route().generates_text)
    count.choices = static_cast<uint32_t>(std::clamp<int64_t>(*n, 1, kMostCounted));
  const JsonValue list = list_of_prompts(request);
  uint32_t prompts = 0;
  double first = 0, longest = 0;
  for (JsonValue prompt : list.elements()) {
    // A list of numbers is one prompt.
    if (!prompt.is_string() && !prompt.is_array()) return count;
    const auto bytes = static_cast<double>(prompt.raw().size());
    if (prompts == 0) first = bytes;
    longest = std::max(longest, bytes);
    if (++prompts == kMostCounted) break;
  }
  if (prompts < 2) return count;
  const auto all = static_cast<double>(list.raw().size());
  return {prompts, count.choices, first / all, longest / all};
}

uint32_t guess_prompt_tokens(const Request& request) {
  if (request.json() == nullptr) return 0;
  std::string_view rest = request.body();
  size_t bytes = rest.size();
  for (std::string_view previous; rest.size() > kMostBytesCountedOfMedia;) {
    rest.remove_prefix(std::min(rest.find('"'), rest.size()));
    const std::string_view string = take_json_value(rest);
    if (string.empty()) break;
    if (holds_media(previous))
      bytes -= string.size() - std::min(string.size(), kMostBytesCountedOfMedia);
    previous = JsonValue(string).escaped();
  }
  return std::min<size_t>(bytes / kBytesPerToken, UINT32_MAX);
}

}  // namespace warmroute
