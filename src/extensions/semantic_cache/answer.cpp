#include "extensions/semantic_cache/answer.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <vector>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/uuid.h"
#include "lib/json/json_view.h"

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
  return fmt::format(R"({{"index":{},"message":{},"finish_reason":{}}})",
                     choice["index"].integer().value_or(position), message.raw(), finish.raw());
}

std::string members_of_hit(std::string_view object, std::string_view model, float similarity) {
  return fmt::format(
      R"("id":"chatcmpl-{}","object":"{}","created":{},"model":{},"cached":true,"similarity_score":{})",
      random_uuid(), object, static_cast<int64_t>(unix_seconds()), json_string(model), similarity);
}

// In a stream, each call says which it is.
std::string numbered(JsonValue tool_calls) {
  std::vector<std::string> calls;
  for (JsonValue call : tool_calls.elements()) {
    std::string text = fmt::format(R"({{"index":{})", calls.size());
    for (const auto& [key, value] : call.members()) {
      if (!key.equals("index")) text += fmt::format(",{}:{}", key.raw(), value.raw());
    }
    calls.push_back(text + "}");
  }
  return fmt::format("[{}]", fmt::join(calls, ","));
}

std::string delta_of(JsonValue message) {
  std::vector<std::string> members;
  for (const auto& [key, value] : message.members()) {
    if (key.equals("role") || value.is_null() || value.raw() == "[]") continue;
    members.push_back(fmt::format(
        "{}:{}", key.raw(), key.equals("tool_calls") ? numbered(value) : std::string(value.raw())));
  }
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

}  // namespace

std::optional<std::string> answer_in(std::string_view completion) {
  const std::optional<std::string> line = on_one_line(completion);
  if (!line) return std::nullopt;
  const JsonValue reply(*line);
  std::vector<std::string> choices;
  for (JsonValue choice : reply["choices"].elements()) {
    std::optional<std::string> kept = kept_choice(choice, choices.size());
    if (!kept) return std::nullopt;
    choices.push_back(std::move(*kept));
  }
  if (choices.empty() || !reply["error"].is_missing_or_null()) return std::nullopt;
  return fmt::format(R"({{"choices":[{}],"usage":{}}})", fmt::join(choices, ","),
                     reply["usage"].is_object() ? reply["usage"].raw() : kUnknownUsage);
}

std::string as_completion(std::string_view answer, std::string_view model, float similarity) {
  const JsonValue kept(answer);
  return fmt::format(R"({{{},"choices":{},"usage":{}}})",
                     members_of_hit("chat.completion", model, similarity), kept["choices"].raw(),
                     kept["usage"].raw());
}

std::string as_stream(std::string_view answer, std::string_view model, float similarity,
                      bool with_usage) {
  const JsonValue kept(answer);
  const std::string opening =
      "data: {" + members_of_hit("chat.completion.chunk", model, similarity);
  std::string events;
  for (JsonValue choice : kept["choices"].elements()) {
    const auto add_event = [&](std::string_view delta, std::string_view finish) {
      events += fmt::format(R"({},"choices":[{{"index":{},"delta":{},"finish_reason":{}}}]}})",
                            opening, choice["index"].raw(), delta, finish);
      events += "\n\n";
    };
    add_event(R"({"role":"assistant"})", "null");
    add_event(delta_of(choice["message"]), "null");
    add_event("{}", choice["finish_reason"].raw());
  }
  if (with_usage)
    events += fmt::format("{},\"choices\":[],\"usage\":{}}}\n\n", opening, kept["usage"].raw());
  return events + "data: [DONE]\n\n";
}

}  // namespace warmroute::semantic
