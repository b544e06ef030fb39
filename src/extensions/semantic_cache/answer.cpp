#include "extensions/semantic_cache/answer.h"

#include <simdjson.h>

#include "lib/base/clock.h"
#include "lib/base/uuid.h"
#include "lib/json/json_builder.h"

namespace warmroute::semantic {
namespace {

constexpr std::string_view kUnknownUsage =
    R"({"prompt_tokens":0,"completion_tokens":0,"total_tokens":0})";

// Nothing unless it is valid throughout. An event cannot hold a line break.
std::optional<std::string> on_one_line(std::string_view json) {
  simdjson::dom::parser parser;
  std::string line(json.size() + simdjson::SIMDJSON_PADDING, '\0');
  size_t size = 0;
  if (parser.parse(json.data(), json.size()).error() != simdjson::SUCCESS ||
      simdjson::minify(json.data(), json.size(), line.data(), size) != simdjson::SUCCESS) {
    return std::nullopt;
  }
  line.resize(size);
  return line;
}

std::optional<std::string> kept_choice(JsonValue choice, size_t position) {
  const JsonValue message = choice["message"];
  const JsonValue finish = choice["finish_reason"].is_missing_or_null() ? JsonValue(R"("stop")")
                                                                        : choice["finish_reason"];
  const bool says_something =
      !message["content"].escaped().empty() || !message["tool_calls"].elements().empty();
  const bool ended_well =
      finish.equals("stop") || finish.equals("length") || finish.equals("tool_calls");
  if (!says_something || !ended_well) return std::nullopt;
  JsonObjectBuilder kept;
  kept.set("index", choice["index"].integer().value_or(position));
  return kept.set("message", message).set("finish_reason", finish).take();
}

JsonObjectBuilder members_of_hit(std::string_view object, std::string_view model,
                                 float similarity) {
  JsonObjectBuilder hit;
  hit.set("id", "chatcmpl-" + random_uuid()).set("object", object);
  hit.set("created", static_cast<int64_t>(unix_seconds())).set("model", model);
  return hit.set("cached", true).set("similarity_score", similarity);
}

// In a stream, each tool call carries its index.
JsonArrayBuilder numbered(JsonValue tool_calls) {
  JsonArrayBuilder calls;
  for (JsonValue call : tool_calls.elements()) {
    JsonObjectBuilder indexed;
    indexed.set("index", calls.size());
    for (const auto& [key, value] : call.members()) {
      if (!key.equals("index")) indexed.set(key, value);
    }
    calls.push(indexed);
  }
  return calls;
}

JsonObjectBuilder delta_of(JsonValue message) {
  JsonObjectBuilder delta;
  for (const auto& [key, value] : message.members()) {
    if (key.equals("role") || value.is_null() || value.raw() == "[]") continue;
    key.equals("tool_calls") ? delta.set(key, numbered(value)) : delta.set(key, value);
  }
  return delta;
}

}  // namespace

std::optional<std::string> answer_in(std::string_view completion) {
  const std::optional<std::string> line = on_one_line(completion);
  if (!line) return std::nullopt;
  const JsonValue reply(*line);
  JsonArrayBuilder choices;
  for (JsonValue choice : reply["choices"].elements()) {
    std::optional<std::string> kept = kept_choice(choice, choices.size());
    if (!kept) return std::nullopt;
    choices.push(JsonValue(*kept));
  }
  if (choices.empty() || !reply["error"].is_missing_or_null()) return std::nullopt;
  const JsonValue usage = reply["usage"].is_object() ? reply["usage"] : JsonValue(kUnknownUsage);
  return JsonObjectBuilder().set("choices", choices).set("usage", usage).take();
}

std::string as_completion(std::string_view answer, std::string_view model, float similarity) {
  const JsonValue kept(answer);
  JsonObjectBuilder hit = members_of_hit("chat.completion", model, similarity);
  return hit.set("choices", kept["choices"]).set("usage", kept["usage"]).take();
}

std::string as_stream(std::string_view answer, std::string_view model, float similarity,
                      bool with_usage) {
  const JsonValue kept(answer);
  JsonObjectBuilder hit = members_of_hit("chat.completion.chunk", model, similarity);
  std::string events;
  const auto add_event = [&](JsonObjectBuilder chunk) {
    events += "data: " + chunk.take() + "\n\n";
  };
  for (JsonValue choice : kept["choices"].elements()) {
    const auto add_delta = [&](const JsonObjectBuilder& delta, JsonValue finish) {
      JsonObjectBuilder item;
      item.set("index", choice["index"]).set("delta", delta).set("finish_reason", finish);
      add_event(JsonObjectBuilder(hit).set("choices", JsonArrayBuilder().push(item)));
    };
    add_delta(JsonObjectBuilder().set("role", "assistant"), {});
    add_delta(delta_of(choice["message"]), {});
    add_delta({}, choice["finish_reason"]);
  }
  if (with_usage) add_event(hit.set("choices", JsonArrayBuilder()).set("usage", kept["usage"]));
  return events + "data: [DONE]\n\n";
}

}  // namespace warmroute::semantic
