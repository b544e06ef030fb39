// The chat that vLLM makes of a request to Anthropic's /v1/messages.

#include <fmt/format.h>

#include "lib/base/text.h"
#include "tokenizer/chat_message.h"
#include "tokenizer/prompt.h"

namespace warmroute {
namespace {

// Only its place matters, since a prompt is cut at its first image.
constexpr std::string_view kImagePart = R"({"type":"image_url"})";

// One JSON string from texts that are escaped already, as is the separator.
std::string joined_string(const std::vector<std::string_view>& texts,
                          std::string_view separator = "") {
  return fmt::format("\"{}\"", fmt::join(texts, separator));
}

void add(const ChatMessage& message, Prompt& prompt) {
  prompt.messages.push_back(prompt.keep(message.json()));
}

void add_system(const std::vector<JsonValue>& contents, Prompt& prompt) {
  std::vector<std::string_view> texts;
  for (JsonValue content : contents) {
    if (content.is_string()) texts.push_back(content.escaped());
    for (JsonValue block : content.elements()) {
      // This block changes with each request, and would spoil the prefix.
      std::string_view text = block["text"].escaped();
      if (!text.starts_with("x-anthropic-billing-header")) texts.push_back(text);
    }
  }
  std::string joined = joined_string(texts);
  if (joined != "\"\"") add({.role = "system", .content = std::move(joined)}, prompt);
}

void add_tool_result(JsonValue block, Prompt& prompt) {
  JsonValue content = block["content"];
  std::vector<std::string_view> texts;
  bool has_image = false;
  if (content.is_string()) texts.push_back(content.escaped());
  for (JsonValue part : content.elements()) {
    JsonValue type = part["type"];
    if (type.equals("text")) texts.push_back(part["text"].escaped());
    has_image |= type.equals("image");
  }
  add({.role = "tool",
       .content = joined_string(texts, "\\n"),
       .tool_call_id = block["tool_use_id"]},
      prompt);
  if (has_image) add({.role = "user", .content = json_array(std::vector{kImagePart})}, prompt);
}

void add_blocks(JsonValue blocks, ChatMessage message, Prompt& prompt) {
  std::vector<std::string> parts;
  std::vector<std::string_view> thoughts;
  JsonValue last_text;
  for (JsonValue block : blocks.elements()) {
    JsonValue type = block["type"];
    if (JsonValue text = type.equals("text") ? block["text"] : JsonValue();
        !text.escaped().empty()) {
      parts.push_back(JsonObjectBuilder().add("type", type).add("text", text).take());
      last_text = text;
    } else if (type.equals("image")) {
      parts.emplace_back(kImagePart);
    } else if (type.equals("thinking")) {
      thoughts.push_back(block["thinking"].escaped());
    } else if (type.equals("tool_use")) {
      message.add_tool_call(block["id"], block["name"], json_string(block["input"].raw()));
    } else if (type.equals("tool_result")) {
      add_tool_result(block, prompt);
    }
  }
  if (!thoughts.empty()) message.reasoning = joined_string(thoughts);
  message.content =
      parts.size() == 1 && last_text ? std::string(last_text.raw()) : json_array(parts);
  if (!parts.empty() || message.role != "user") add(message, prompt);
}

}  // namespace

void read_messages_chat(const JsonView& body, bool folds_system, Prompt& prompt) {
  std::vector<JsonValue> opening = {body["system"]};
  for (JsonValue message : (folds_system ? body["messages"] : JsonValue()).elements()) {
    if (message["role"].equals("system")) opening.push_back(message["content"]);
  }
  add_system(opening, prompt);
  for (JsonValue message : body["messages"].elements()) {
    JsonValue role = message["role"];
    JsonValue content = message["content"];
    if (role.equals("system")) {
      if (!folds_system) add_system({content}, prompt);
    } else if (content.is_string()) {
      prompt.messages.push_back(message.raw());
    } else {
      add_blocks(content, {.role = role.equals("user") ? "user" : "assistant"}, prompt);
    }
  }
  prompt.reasoning_effort = body["thinking"]["type"].equals("disabled")
                                ? JsonValue("\"none\"")
                                : body["output_config"]["effort"];

  std::vector<std::string> tools;
  for (JsonValue tool : body["tools"].elements()) tools.push_back(chat_tool(tool, "input_schema"));
  prompt.tools = JsonValue(prompt.keep(json_array(tools)));
}

}  // namespace warmroute
