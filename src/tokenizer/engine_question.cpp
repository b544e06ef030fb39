#include "tokenizer/engine_question.h"

#include <algorithm>
#include "lib/base/text.h"
#include "lib/json/json_builder.h"
#include "protocol/splice.h"

namespace warmroute {
namespace {

// vLLM's chat route takes `reasoning_content` for `reasoning`, but its /tokenize does not.
std::string messages_of(const Prompt& prompt) {
  JsonArrayBuilder messages;
  for (std::string_view text : prompt.messages) {
    const JsonValue message(text);
    const JsonValue thought = message["reasoning_content"];
    if (thought.is_missing_or_null() || !message["reasoning"].is_missing_or_null()) {
      messages.push(message);
      continue;
    }
    JsonObjectBuilder both;
    for (const auto& [key, value] : message.members()) both.set(key, value);
    messages.push(both.set("reasoning", thought));
  }
  return messages.take();
}

std::string tokenize_body_of(const Prompt& prompt, std::string_view model) {
  JsonObjectBuilder body;
  body.set("model", model).set("add_special_tokens", prompt.add_special_tokens);
  if (!prompt.is_chat()) return body.add("prompt", prompt.text).take();
  return body.add("messages", messages_of(prompt))
      .add("tools", prompt.tools)
      .set("add_generation_prompt", prompt.add_generation_prompt)
      .set("continue_final_message", prompt.continue_final_message)
      .add("chat_template", prompt.own_template)
      .add("chat_template_kwargs", prompt.variables())
      .take();
}

}  // namespace

EngineQuestion EngineQuestion::about(const Prompt& prompt, std::string_view model) {
  auto has_content = [](std::string_view message) {
    return !JsonValue(message)["content"].equals("");
  };
  return {.tokenize_body = tokenize_body_of(prompt, model),
          .has_text =
              !prompt.text.escaped().empty() || std::ranges::any_of(prompt.messages, has_content)};
}

EngineQuestion EngineQuestion::about(const Request& request, Prompt& prompt,
                                     std::string_view model) {
  prompt.cut_at_media();
  EngineQuestion question = about(prompt, model);
  Api api = request.route().api;
  bool has_render_route =
      api == Api::chat || api == Api::completions || api == Api::responses || api == Api::messages;
  if (has_render_route && !prompt.is_partial) {
    Splice splice(request);
    splice.set_model(model);
    question.render_path = std::string(request.route().path) + "/render";
    question.render_body = splice.text();
  }
  return question;
}

std::optional<Tokens> read_engine_ids(std::string_view reply) {
  JsonValue answer(trim(reply));
  if (answer.is_array()) answer = *answer.elements().begin();
  for (const JsonMember& member : answer.members()) {
    if (member.key.equals("token_ids") || member.key.equals("tokens"))
      return read_token_ids(member.value);
  }
  return std::nullopt;
}

}  // namespace warmroute
