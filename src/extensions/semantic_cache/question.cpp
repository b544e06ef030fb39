#include "extensions/semantic_cache/question.h"

#include <algorithm>
#include <map>

#include "lib/base/text.h"

namespace warmroute::semantic {
namespace {

// Any other field, known or not, is taken to change the answer.
constexpr std::string_view kFieldsOutsideScope[] = {
    "model",          "messages",   "stream",
    "stream_options", "skip_cache", "cache_similarity_threshold",
    "request_id",     "priority",   "metadata",
};

// These ask for something that belongs to one exact prompt, or for more than an answer.
constexpr std::string_view kUncachedFields[] = {
    "logprobs",           "prompt_logprobs", "echo",  "return_token_ids",
    "kv_transfer_params", "audio",           "store",
};

void add_parameters(Hasher& scope, const JsonView& body) {
  std::map<std::string, std::string_view> sorted;
  for (const auto& [key, value] : body.members()) sorted[key.string().value_or("")] = value.raw();
  for (const auto& [name, value] : sorted) {
    if (std::ranges::count(kFieldsOutsideScope, name) == 0) scope.add(name).add(value);
  }
}

// Nothing unless the content is all text.
std::optional<std::string> text_of(JsonValue content) {
  if (!content.is_array()) return content.string();
  std::string text;
  for (JsonValue part : content.elements()) {
    JsonValue words = part["text"];
    if (!part["type"].equals("text") || !words.is_string()) return std::nullopt;
    if (!text.empty()) text += '\n';
    words.append_string_to(text);
  }
  return text;
}

// Returns the text to embed, and adds the rest of the message to the scope.
std::string split_last_message(Hasher& scope, JsonValue message, size_t max_text_bytes) {
  const auto content = message["role"].equals("user") ? text_of(message["content"]) : std::nullopt;
  std::string_view words = content ? trim(*content) : "";
  if (words.size() > max_text_bytes) words = trim(words.substr(words.rfind('\n') + 1));
  if (words.empty() || words.size() > max_text_bytes) {
    scope.add(message.raw());
    return "";
  }
  for (const auto& [key, value] : message.members()) {
    if (!key.equals("role") && !key.equals("content")) scope.add(key.raw()).add(value.raw());
  }
  scope.add(trim(std::string_view(content->data(), words.data())));
  return "user: " + std::string(words);
}

auto wrong_field(std::string_view message) {
  return fail(openai_error(400, "invalid_request_error", message));
}

}  // namespace

Result<CacheOptions, ApiError> CacheOptions::read(const Request& request) {
  const JsonValue skip = request.field("skip_cache");
  if (!skip.is_missing_or_null() && !skip.boolean())
    return wrong_field("skip_cache must be true or false.");
  const JsonValue threshold = request.field("cache_similarity_threshold");
  if (!threshold.is_missing_or_null() && !(threshold.number().value_or(-1) >= 0))
    return wrong_field("cache_similarity_threshold must be a number, and not negative.");

  const auto is_set = [&](std::string_view name) {
    const JsonValue value = request.field(name);
    return !value.is_missing_or_null() && value.boolean().value_or(true);
  };
  return CacheOptions{
      .skips_cache = is_set("skip_cache") || std::ranges::any_of(kUncachedFields, is_set) ||
                     !request.field("messages").is_array(),
      .threshold = threshold.number(),
      .streaming = request.streaming(),
      .streams_usage = request.field("stream_options")["include_usage"].boolean().value_or(false),
  };
}

Question Question::read(const JsonView& body, const Digest& asker, size_t max_text_bytes) {
  Hasher parameters, history, last_message;
  add_parameters(parameters, body);
  JsonValue last;
  for (JsonValue message : body["messages"].elements())
    history.add(std::exchange(last, message).raw());

  Question question;
  question.text = split_last_message(last_message, last, max_text_bytes);
  question.scope = Hasher()
                       .add(asker)
                       .add(parameters.finish())
                       .add(history.finish())
                       .add(last_message.finish())
                       .finish();
  question.id = Hasher().add(question.scope).add(question.text).finish();
  return question;
}

}  // namespace warmroute::semantic
