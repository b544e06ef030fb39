#include "protocol/conversation.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "protocol/request.h"

namespace warmroute {
namespace {

// This runs on an event loop, and the ends of a longer text tell it from others well enough.
constexpr size_t kHashedEndBytes = 16 << 10;
constexpr size_t kMaxSearchedPromptBytes = 256 << 10;

// What opens the assistant's turn in the usual chat templates, as written in JSON.
constexpr std::string_view kAnswerMarkers[] = {
    "<|im_start|>assistant", "assistant<|end_header_id|>",
    "<start_of_turn>model",  "[/INST]",
    "<|assistant|>",         "<|start|>assistant",
    "<｜Assistant｜>",       "\\nAssistant:",
    "\\nassistant:",         "\\nASSISTANT:"};

uint64_t hash_ends(std::string_view text, uint64_t seed) {
  if (text.size() <= 2 * kHashedEndBytes) return stable_hash(text, seed);
  return stable_hash(text.substr(text.size() - kHashedEndBytes),
                     stable_hash(text.substr(0, kHashedEndBytes), seed));
}

// Clients move `cache_control` from turn to turn, and write a lone text as a string or as a part.
uint64_t hash_content(JsonValue content, uint64_t hash) {
  if (content.is_string()) return hash_ends(content.escaped(), hash);
  for (JsonValue part : content.elements()) {
    for (const auto& [key, value] : part.members()) {
      if (key.equals("type") || key.equals("cache_control")) continue;
      hash = hash_ends(value.is_string() ? value.escaped() : value.raw(), hash);
    }
  }
  return hash;
}

std::optional<uint64_t> opening_of_messages(JsonValue messages) {
  std::optional<uint64_t> hash;
  for (JsonValue message : messages.elements()) {
    JsonValue role, content;
    for (const auto& [key, value] : message.members()) {
      if (key.equals("role")) role = value;
      if (key.equals("content")) content = value;
    }
    if (role.equals("user")) {
      hash = hash_content(content, hash.value_or(0));
    } else if (hash && !role.equals("system") && !role.equals("developer")) {
      break;
    }
  }
  return hash;
}

uint64_t opening_of_prompt(std::string_view prompt) {
  const std::string_view searched = prompt.substr(0, kMaxSearchedPromptBytes);
  size_t end = std::string_view::npos;
  for (std::string_view marker : kAnswerMarkers) end = std::min(end, searched.find(marker));
  return hash_ends(prompt.substr(0, end), 0);
}

}  // namespace

uint64_t stable_hash(std::string_view text, uint64_t seed) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

std::optional<uint64_t> opening_of_conversation(const Request& request) {
  if (const JsonValue messages = request.field("messages")) return opening_of_messages(messages);
  if (request.route().api == Api::responses) {
    const JsonValue input = request.field("input");
    return input.is_string() ? hash_content(input, 0) : opening_of_messages(input);
  }
  const JsonValue prompt = request.field("prompt");
  if (!request.route().generates_text || !prompt.is_string()) return std::nullopt;
  return opening_of_prompt(prompt.escaped());
}

}  // namespace warmroute
