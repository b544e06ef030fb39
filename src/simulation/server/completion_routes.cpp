// /v1/chat/completions and /v1/completions.

#include <fmt/core.h>

#include <utility>

#include "lib/base/text.h"
#include "simulation/server/generate.h"
#include "simulation/server/handlers.h"

namespace warmroute::sim {
namespace {

enum class Style { chat, text };

class CompletionFormat : public ReplyFormat {
 public:
  CompletionFormat(const Call& call, const Batch& batch, Style style)
      : call_(call),
        batch_(batch),
        is_chat_(style == Style::chat),
        with_ids_(call.wants("return_token_ids")),
        with_usage_(call.json["stream_options"]["include_usage"].boolean() == true),
        with_usage_always_(with_usage_ &&
                           call.json["stream_options"]["continuous_usage_stats"].boolean() == true),
        opening_(fmt::format(R"({{"id":{},"object":"{}","created":{},"model":{},"choices":[)",
                             json_string(call.reply_id(is_chat_ ? "chatcmpl-" : "cmpl-")),
                             object_name(), unix_now(), json_string(call.model.name))) {}

  std::string whole() override {
    std::string choices;
    for (size_t index = 0; index < batch_.choices.size(); ++index) {
      append_item(choices, choice({index, batch_.choices[index].produced(), true, true},
                                  R"("message":{"role":"assistant",)"));
    }
    return fmt::format(R"({}{}],"usage":{}{},"kv_transfer_params":{}}})", opening_, choices,
                       usage(batch_.counts(), true), is_chat_ ? prompt_ids(0) : "",
                       transfer_params(call_, batch_).value_or("null"));
  }

  bool has_keep_alive() const override { return true; }

  void add_delta(const Delta& delta, std::string& out) override {
    if (is_chat_ && delta.first) {
      add_chunk(fmt::format(R"({{"index":{},"delta":{{"role":"assistant","content":""}},)"
                            R"("logprobs":null,"finish_reason":null}})",
                            delta.choice),
                prompt_ids(delta.choice) + running_usage(), out);
    }
    if (delta.is_silent_abort()) return;
    streamed_tokens_ += delta.tokens.size();
    add_chunk(choice(delta, R"("delta":{)"), running_usage(), out);
  }

  void close_stream(std::string& out) override {
    if (with_usage_) add_chunk("", R"(,"usage":)" + usage(batch_.counts(), true), out);
    out += "data: [DONE]\n\n";
  }

 private:
  std::string_view object_name() const {
    if (!is_chat_) return "text_completion";
    return call_.wants("stream") ? "chat.completion.chunk" : "chat.completion";
  }

  void add_chunk(std::string_view choices, std::string_view members, std::string& out) const {
    out.append("data: ").append(opening_).append(choices).append("]").append(members) += "}\n\n";
  }

  // A chat's text goes into the object that `chat_opening` starts.
  std::string choice(const Delta& delta, std::string_view chat_opening) const {
    const std::string text = json_text(call_.model, delta.tokens);
    std::string out = R"({"index":)" + std::to_string(delta.choice) + ",";
    if (is_chat_) {
      out.append(chat_opening).append(R"("content":)").append(text) += '}';
    } else {
      out.append(R"("text":)").append(text);
      if (delta.first) out += prompt_ids(delta.choice);
    }
    out.append(R"(,"logprobs":null,"finish_reason":)").append(finish_reason(delta));
    if (with_ids_) out.append(R"(,"token_ids":)").append(json_array(delta.tokens));
    out += '}';
    return out;
  }

  std::string_view finish_reason(const Delta& delta) const {
    if (!delta.last) return "null";
    if (batch_.choices[delta.choice].aborted()) return R"("abort")";
    return batch_.limited || !is_chat_ ? R"("length")" : R"("stop")";
  }

  std::string prompt_ids(size_t index) const {
    if (!with_ids_) return "";
    return R"(,"prompt_token_ids":)" + json_array(batch_.choices[index].job().prompt());
  }

  static std::string usage(const TokenCounts& counts, bool with_details) {
    std::string out =
        fmt::format(R"({{"prompt_tokens":{},"total_tokens":{},"completion_tokens":{})",
                    counts.prompt, counts.prompt + counts.output, counts.output);
    if (!with_details) return out + '}';
    return out + fmt::format(R"(,"prompt_tokens_details":{{"cached_tokens":{}}}}})", counts.cached);
  }

  std::string running_usage() const {
    if (!with_usage_always_) return "";
    return R"(,"usage":)" + usage({batch_.counts().prompt, streamed_tokens_}, false);
  }

  const Call& call_;
  const Batch& batch_;
  const bool is_chat_;
  const bool with_ids_;
  const bool with_usage_;
  const bool with_usage_always_;
  const std::string opening_;
  size_t streamed_tokens_ = 0;
};

Task<Handled<>> generate(Call& call, std::vector<Tokens> prompts, JsonValue limit, Style style) {
  Batch batch;
  batch.choices_per_prompt = call.json["n"].integer().value_or(1);
  Handled<> started = co_await start_batch(call, std::move(prompts), limit, batch);
  if (started) {
    CompletionFormat format(call, batch, style);
    co_await send_batch(call, batch, format);
  }
  co_return started;
}

}  // namespace

Task<Handled<>> chat(Call& call) {
  Handled<Tokens> prompt = chat_tokens(call);
  if (!prompt) co_return fail(prompt.error());
  JsonValue limit = call.json["max_completion_tokens"];
  if (limit.is_missing_or_null()) limit = call.json["max_tokens"];
  co_return co_await generate(call, {std::move(*prompt)}, limit, Style::chat);
}

Task<Handled<>> complete(Call& call) {
  Handled<std::vector<Tokens>> prompts = plain_tokens(call, "prompt");
  if (!prompts) co_return fail(prompts.error());
  co_return co_await generate(call, std::move(*prompts), call.json["max_tokens"], Style::text);
}

}  // namespace warmroute::sim
