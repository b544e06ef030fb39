#include "simulation/server/prompts.h"

#include <string>
#include <utility>

namespace warmroute::sim {
namespace {

class ChatTemplate {
 public:
  explicit ChatTemplate(const Tokenizer& tokenizer, Tokens earlier = {})
      : tokenizer_(tokenizer), tokens_(std::move(earlier)) {}

  void add_preamble(JsonValue tools, JsonValue system) {
    if (!tools.elements().empty()) {
      open_turn("tools");
      tokenizer_.encode(tools.raw(), tokens_);
    }
    if (!system.is_missing_or_null()) add_turn("system", system);
  }

  void add_turn(std::string_view role, JsonValue content) {
    open_turn(role);
    if (content.is_string()) add_text(content);
    for (JsonValue part : content.elements()) add_part(part);
  }

  // False unless there is at least one message, and all are objects.
  bool add_messages(JsonValue messages) {
    bool any = false;
    for (JsonValue message : messages.elements()) {
      if (!message.is_object()) return false;
      add_message(message);
      any = true;
    }
    return any;
  }

  void open_turn(std::string_view role) {
    close_turn();
    tokens_.push_back(kTurnStart);
    tokenizer_.encode(role, tokens_);
    tokens_.push_back(kRoleEnd);
  }

  void close_turn() {
    if (!tokens_.empty()) tokens_.push_back(kTurnEnd);
  }

  Tokens take() { return std::move(tokens_); }
  Tokens take_with_generation_prompt() {
    open_turn("assistant");
    return take();
  }

 private:
  void add_message(JsonValue message) {
    JsonValue role, content, tool_calls;
    for (const auto& [key, value] : message.members()) {
      if (key.equals("role")) role = value;
      if (key.equals("content")) content = value;
      if (key.equals("tool_calls")) tool_calls = value;
    }
    add_turn(role ? role.escaped() : "tool", content);
    // A Responses item with no role is a tool's call or its result.
    tokenizer_.encode((role ? tool_calls : message).raw(), tokens_);
  }

  void add_part(JsonValue part) {
    if (JsonValue text = part.is_string() ? part : part["text"]; text.is_string()) {
      add_text(text);
    } else if (part["type"].escaped().starts_with("tool_")) {
      tokenizer_.encode(part.raw(), tokens_);
    } else {
      tokens_.push_back(kMedia);
      tokenizer_.encode(std::to_string(hash_text(part.raw())), tokens_);
    }
  }

  void add_text(JsonValue text) {
    text_.clear();
    text.append_string_to(text_);
    tokenizer_.encode(text_, tokens_);
  }

  const Tokenizer& tokenizer_;
  Tokens tokens_;
  std::string text_;
};

std::optional<Tokens> plain_prompt(const Tokenizer& tokenizer, JsonValue value) {
  const std::optional<std::string> text = value.string();
  if (!text) return token_ids(value);
  Tokens tokens;
  tokenizer.encode(*text, tokens);
  return tokens;
}

}  // namespace

std::optional<Tokens> chat_prompt(const Tokenizer& tokenizer, const JsonView& body) {
  ChatTemplate chat(tokenizer);
  chat.add_preamble(body["tools"], {});
  if (!chat.add_messages(body["messages"])) return std::nullopt;
  if (body["continue_final_message"].boolean() == true) return chat.take();
  if (body["add_generation_prompt"].boolean() != false) return chat.take_with_generation_prompt();
  chat.close_turn();
  return chat.take();
}

std::optional<Tokens> messages_prompt(const Tokenizer& tokenizer, const JsonView& body) {
  ChatTemplate chat(tokenizer);
  chat.add_preamble(body["tools"], body["system"]);
  if (!chat.add_messages(body["messages"])) return std::nullopt;
  return chat.take_with_generation_prompt();
}

std::optional<Tokens> responses_prompt(const Tokenizer& tokenizer, const JsonView& body,
                                       Tokens earlier) {
  const bool first_turn = earlier.empty();
  ChatTemplate chat(tokenizer, std::move(earlier));
  if (first_turn) chat.add_preamble(body["tools"], body["instructions"]);
  if (body["input"].is_string()) {
    chat.add_turn("user", body["input"]);
  } else if (!chat.add_messages(body["input"])) {
    return std::nullopt;
  }
  return chat.take_with_generation_prompt();
}

std::vector<Tokens> plain_prompts(const Tokenizer& tokenizer, JsonValue value) {
  std::vector<Tokens> prompts;
  if (auto single = plain_prompt(tokenizer, value)) {
    prompts.push_back(std::move(*single));
    return prompts;
  }
  for (JsonValue item : value.elements()) {
    auto prompt = plain_prompt(tokenizer, item);
    if (!prompt) return {};
    prompts.push_back(std::move(*prompt));
  }
  return prompts;
}

std::optional<Tokens> token_ids(JsonValue array) {
  if (!array.is_array()) return std::nullopt;
  Tokens tokens;
  for (JsonValue item : array.elements()) {
    const std::optional<int64_t> id = item.integer();
    if (!id || !std::in_range<uint32_t>(*id)) return std::nullopt;
    tokens.push_back(*id);
  }
  return tokens;
}

}  // namespace warmroute::sim
