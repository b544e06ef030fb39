#include "tokenizer/engine_question.h"

#include <algorithm>
#include "lib/base/text.h"
#include "lib/json/json_builder.h"
#include "protocol/splice.h"

namespace warmroute {
namespace {

std::string tokenize_body_of(const Prompt& prompt, std::string_view model) {
  JsonObjectBuilder body;
  body.set("model", model).set("add_special_tokens", prompt.add_special_tokens);
  if (!prompt.is_chat()) return body.add("prompt", prompt.text).take();
  return body.add("messages", json_array(prompt.messages))
      .add("tools", prompt.tools)
      .set("add_generation_prompt", prompt.add_generation_prompt)
      .set("continue_final_message", prompt.continue_final_message)
      .add("chat_template", prompt.own_template)
      .add("chat_template_kwargs", prompt.variables())
      .take();
}

}  // namespace

EngineQuestion EngineQuestion::about(const Request& request, Prompt& prompt,
                                     std::string_view model) {
  prompt.cut_at_media();
  EngineQuestion question{.tokenize_body = tokenize_body_of(prompt, model)};
  // /tokenize drops this field of a message, and the real routes do not.
  question.tokenize_is_exact =
      question.tokenize_body.find("\"reasoning_content\"") == std::string::npos;

  question.has_text = !prompt.text.escaped().empty() ||
                      std::ranges::any_of(prompt.messages, [](std::string_view message) {
                        return !JsonValue(message)["content"].equals("");
                      });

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
