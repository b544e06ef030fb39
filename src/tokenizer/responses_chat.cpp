// The chat that vLLM makes of a request to /v1/responses.

#include <optional>

#include "tokenizer/chat_message.h"
#include "tokenizer/prompt.h"

namespace warmroute {
namespace {

// vLLM reads only the first part of what the assistant said or thought.
std::string first_text(JsonValue content) {
  JsonValue first = content.is_array() ? *content.elements().begin() : content;
  if (first.is_object()) first = first["text"];
  return first.is_string() ? std::string(first.raw()) : "\"\"";
}

// Reasoning, text and calls are items of their own, and join into one assistant message.
class ItemReader {
 public:
  explicit ItemReader(Prompt& prompt) : prompt_(prompt) {}

  // False for a kind of item that is not known here.
  bool read(JsonValue item) {
    JsonValue type = item["type"];
    if (type.equals("function_call")) {
      assistant().add_tool_call(item["call_id"], item["name"], item["arguments"].raw());
    } else if (type.equals("function_call_output")) {
      add({.role = "tool",
           .content = std::string(item["output"].raw()),
           .tool_call_id = item["call_id"]});
    } else if (type.equals("reasoning")) {
      if (!assistant().reasoning.empty()) finish();
      bool has_content = !item["content"].elements().empty();
      assistant().reasoning = first_text(item[has_content ? "content" : "summary"]);
    } else if (item["role"].equals("assistant")) {
      if (!assistant().content.empty()) finish();
      assistant().content = first_text(item["content"]);
    } else {
      finish();
      prompt_.messages.push_back(item.raw());
      return item["role"].is_string();
    }
    return true;
  }

  void add(const ChatMessage& message) {
    finish();
    prompt_.messages.push_back(prompt_.keep(message.json()));
  }

  void finish() {
    if (assistant_) prompt_.messages.push_back(prompt_.keep(assistant_->json()));
    assistant_.reset();
  }

 private:
  ChatMessage& assistant() {
    return assistant_ ? *assistant_ : assistant_.emplace(ChatMessage{.role = "assistant"});
  }

  Prompt& prompt_;
  std::optional<ChatMessage> assistant_;
};

bool is_unfinished(JsonValue item) {
  JsonValue type = item["type"];
  return (!type || type.equals("message") || type.equals("reasoning")) &&
         (item["status"].equals("in_progress") || item["status"].equals("incomplete"));
}

}  // namespace

void read_responses_chat(const JsonView& body, Prompt& prompt) {
  // The earlier turns are then in one engine's memory, not in the request.
  if (!body["previous_response_id"].is_missing_or_null()) return;

  ItemReader reader(prompt);
  if (JsonValue text = body["instructions"]; !text.escaped().empty()) {
    reader.add({.role = "system", .content = std::string(text.raw())});
  }
  JsonValue input = body["input"];
  if (input.is_string()) reader.add({.role = "user", .content = std::string(input.raw())});
  JsonValue last;
  for (JsonValue item : input.elements()) {
    last = item;
    if (reader.read(item)) continue;
    // The items before it are still a prefix of the prompt.
    prompt.messages.pop_back();
    prompt.is_partial = true;
    break;
  }
  reader.finish();
  prompt.continue_final_message = last && is_unfinished(last);
  prompt.add_generation_prompt = !prompt.continue_final_message && !prompt.is_partial;
  prompt.reasoning_effort = body["reasoning"]["effort"];

  std::vector<std::string> tools;
  for (JsonValue tool : body["tools"].elements()) {
    if (tool["type"].equals("function")) tools.push_back(chat_tool(tool, "parameters"));
  }
  prompt.tools = JsonValue(prompt.keep(json_array(tools)));
}

}  // namespace warmroute
