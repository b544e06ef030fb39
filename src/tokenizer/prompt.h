#pragma once

#include <forward_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/json/json_view.h"
#include "protocol/route.h"
#include "tokenizer/tokens.h"

namespace warmroute {

// What a request asks the engine to tokenize: ids, a text or a chat, whatever its API. The texts
// are JSON, and point into the request's body where they can.
class Prompt {
 public:
  // Nothing if there is no prompt, none that can be known here, or one with too many parts. Of a
  // batch, the first prompt. `folds_system` is for a template that refuses kLateSystemChat.
  static std::optional<Prompt> read(Api api, const JsonView& body, bool folds_system = false);
  static bool may_be_in(Api api);

  Prompt() = default;
  Prompt(Prompt&&) = default;
  Prompt& operator=(Prompt&&) = default;

  bool is_chat() const { return !messages.empty(); }
  size_t size_in_bytes() const;

  // Ends a chat just before its first image, sound or video. False if it has none.
  bool cut_at_media();
  // Applies `truncate_prompt_tokens`. False if that changes nothing.
  bool truncate(Tokens& tokens) const;
  // `template_arguments` and the chat's own fields, as the one object that a template sees.
  std::string variables() const;

  // Gives a text that lives as long as this prompt.
  std::string_view keep(std::string json) { return kept_.emplace_front(std::move(json)); }

  Tokens ids;
  JsonValue text;
  std::vector<std::string_view> messages;  // as /v1/chat/completions takes them
  JsonValue tools;
  JsonValue documents;
  JsonValue reasoning_effort;
  JsonValue template_arguments;
  JsonValue own_template;  // only the engine can say whether it trusts this
  bool add_special_tokens = false;
  bool add_generation_prompt = true;
  bool continue_final_message = false;
  bool is_partial = false;  // only a prefix of what the engine will see
  size_t max_tokens = 0;    // 0: no limit
  bool keeps_last_tokens = true;

 private:
  std::forward_list<std::string> kept_;
};

// Nothing unless every element is a token id, and there are at most four million.
std::optional<Tokens> read_token_ids(JsonValue array);

// These fill in the chat that vLLM makes of a request to /v1/responses or /v1/messages.
void read_responses_chat(const JsonView& body, Prompt& prompt);
void read_messages_chat(const JsonView& body, bool folds_system, Prompt& prompt);

// If a model's template refuses this chat, vLLM folds the later system messages of a request to
// /v1/messages into the first.
inline constexpr std::string_view kLateSystemChat =
    R"({"messages":[{"role":"system","content":"t"},{"role":"user","content":"t"},)"
    R"({"role":"system","content":"t"},{"role":"user","content":"t"}],)"
    R"("add_generation_prompt":false})";

}  // namespace warmroute
