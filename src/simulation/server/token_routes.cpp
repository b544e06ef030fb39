// The prompt of each API as token ids, and the routes that show them.

#include <fmt/core.h>

#include <utility>

#include "lib/base/text.h"
#include "simulation/server/handlers.h"
#include "simulation/server/prompts.h"

namespace warmroute::sim {
namespace {

Handled<Tokens> required(std::optional<Tokens> tokens, std::string_view mistake) {
  if (!tokens) return bad_request(mistake);
  return std::move(*tokens);
}

constexpr std::string_view kNoMessages = "`messages` must be a list of at least one message.";

std::string rendering(const Call& call, std::string_view id_prefix, const Tokens& tokens) {
  return fmt::format(R"({{"request_id":{},"token_ids":{},"features":null,"sampling_params":{{}}}})",
                     json_string(call.reply_id(id_prefix)), json_array(tokens));
}

Answer render(const Call& call, std::string_view id_prefix, const Handled<Tokens>& tokens) {
  if (!tokens) return fail(tokens.error());
  return json_reply(rendering(call, id_prefix, *tokens));
}

Handled<Tokens> tokens_to_show(const Call& call) {
  if (call.json["messages"]) return chat_tokens(call);
  const std::optional<std::string> text = call.json["prompt"].string();
  if (!text) return bad_request("Give `prompt` as a string, or `messages`.");
  Tokens tokens;
  call.model.tokenizer.encode(*text, tokens);
  return tokens;
}

}  // namespace

Handled<Tokens> chat_tokens(const Call& call) {
  return required(chat_prompt(call.model.tokenizer, call.json), kNoMessages);
}

Handled<Tokens> message_tokens(const Call& call) {
  return required(messages_prompt(call.model.tokenizer, call.json), kNoMessages);
}

Handled<Tokens> response_tokens(const Call& call) {
  Tokens earlier;
  if (const std::optional<std::string> id = call.json["previous_response_id"].string()) {
    const StoredResponse* previous = call.engine.responses.find(*id);
    if (previous == nullptr) return unknown_response(*id);
    earlier = previous->context;
  }
  return required(responses_prompt(call.model.tokenizer, call.json, std::move(earlier)),
                  "`input` must be a string or a list of at least one item.");
}

Handled<std::vector<Tokens>> plain_tokens(const Call& call, std::string_view key) {
  std::vector<Tokens> prompts = plain_prompts(call.model.tokenizer, call.json[key]);
  if (!prompts.empty()) return prompts;
  return bad_request(
      fmt::format("`{}` must be a string, a list of token ids, or a list of either.", key));
}

Answer tokenize(Call& call) {
  return tokens_to_show(call).map([&](const Tokens& tokens) {
    return json_reply(
        fmt::format(R"({{"count":{},"max_model_len":{},"tokens":{},"token_strs":null}})",
                    tokens.size(), call.engine.settings.max_model_len, json_array(tokens)));
  });
}

Answer detokenize(Call& call) {
  return required(token_ids(call.json["tokens"]), "`tokens` must be a list of token ids.")
      .map([&](const Tokens& tokens) {
        return json_reply(R"({"prompt":)" + json_text(call.model, tokens) + "}");
      });
}

Answer render_chat(Call& call) { return render(call, "chatcmpl-", chat_tokens(call)); }
Answer render_message(Call& call) { return render(call, "chatcmpl-", message_tokens(call)); }
Answer render_response(Call& call) { return render(call, "resp_", response_tokens(call)); }

Answer render_completion(Call& call) {
  return plain_tokens(call, "prompt").map([&](const std::vector<Tokens>& prompts) {
    std::string items;
    for (const Tokens& prompt : prompts) append_item(items, rendering(call, "cmpl-", prompt));
    return json_reply("[" + items + "]");
  });
}

}  // namespace warmroute::sim
