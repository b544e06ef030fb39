// Anthropic's Messages API.

#include <fmt/core.h>

#include <utility>

#include "lib/base/text.h"
#include "simulation/server/generate.h"
#include "simulation/server/handlers.h"

namespace warmroute::sim {
namespace {

class MessageFormat : public ReplyFormat {
 public:
  MessageFormat(const Call& call, const Batch& batch)
      : call_(call),
        model_(call.model),
        batch_(batch),
        opening_(fmt::format(R"({{"id":{},"type":"message","role":"assistant","model":{})",
                             json_string(call.reply_id("chatcmpl-")), json_string(model_.name))) {}

  std::string whole() override {
    const auto params = transfer_params(call_, batch_);
    return fmt::format(R"({},"content":[{{"type":"text","text":{}}}],{},"usage":{}{}}})", opening_,
                       json_text(model_, batch_.choices.front().produced()), stop(false), usage(),
                       params ? R"(,"kv_transfer_params":)" + *params : "");
  }

  void add_delta(const Delta& delta, std::string& out) override {
    if (delta.first) {
      append_named_event(
          out, "message_start",
          fmt::format(R"(,"message":{},"content":[],"stop_reason":null,"stop_sequence":null,)"
                      R"("usage":{{"input_tokens":{},"output_tokens":0}}}})",
                      opening_, batch_.counts().prompt));
      if (delta.is_silent_abort()) return;
      append_named_event(out, "content_block_start",
                         R"(,"content_block":{"type":"text","text":""},"index":0)");
    }
    append_named_event(out, "content_block_delta",
                       fmt::format(R"(,"delta":{{"type":"text_delta","text":{}}},"index":0)",
                                   json_text(model_, delta.tokens)));
  }

  void close_stream(std::string& out) override {
    if (batch_.counts().output > 0) append_named_event(out, "content_block_stop", R"(,"index":0)");
    append_named_event(out, "message_delta",
                       fmt::format(R"(,"delta":{{{}}},"usage":{})", stop(true), usage()));
    append_named_event(out, "message_stop", "");
  }

 private:
  // This API requires a limit, which the model reaches unless it is aborted. vLLM ends a stream
  // that had no finish reason as a normal turn.
  std::string stop(bool streamed) const {
    std::string_view reason = R"("max_tokens")";
    if (batch_.choices.front().aborted()) {
      reason = streamed && batch_.counts().output == 0 ? R"("end_turn")" : "null";
    }
    return fmt::format(R"("stop_reason":{},"stop_sequence":null)", reason);
  }

  std::string usage() const {
    const TokenCounts counts = batch_.counts();
    return fmt::format(R"({{"input_tokens":{},"output_tokens":{},)"
                       R"("cache_creation_input_tokens":0,"cache_read_input_tokens":{}}})",
                       counts.prompt - counts.cached, counts.output, counts.cached);
  }

  const Call& call_;
  const Model& model_;
  const Batch& batch_;
  const std::string opening_;
};

}  // namespace

Task<Handled<>> create_message(Call& call) {
  const JsonValue limit = call.json["max_tokens"];
  if (limit.is_missing_or_null()) co_return bad_request("`max_tokens` is required.");
  Handled<Tokens> prompt = message_tokens(call);
  if (!prompt) co_return fail(prompt.error());
  Batch batch;
  Handled<> started = co_await start_batch(call, {std::move(*prompt)}, limit, batch);
  if (started) {
    MessageFormat format(call, batch);
    co_await send_batch(call, batch, format);
  }
  co_return started;
}

Answer count_message_tokens(Call& call) {
  return message_tokens(call).map([](const Tokens& tokens) {
    return json_reply(fmt::format(R"({{"input_tokens":{}}})", tokens.size()));
  });
}

}  // namespace warmroute::sim
