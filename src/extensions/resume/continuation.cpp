#include "extensions/resume/continuation.h"

#include <algorithm>

#include "lib/base/text.h"
#include "protocol/splice.h"

namespace warmroute::resume {
namespace {

constexpr size_t kMaxBodyBytes = 32 << 20;
constexpr size_t kMaxMembers = 1000;

// What the completions route lacks, or reads in another way.
constexpr std::string_view kChatOnlyFields[] = {
    "messages",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "logprobs",
    "top_logprobs",
    "n",
    "documents",
    "chat_template",
    "chat_template_kwargs",
    "add_generation_prompt",
    "continue_final_message",
    "reasoning_effort",
    "include_reasoning",
    "thinking_token_budget",
    "return_prompt_text",
};

std::string json_list(std::span<const uint32_t> tokens) {
  std::string list = "[";
  for (uint32_t token : tokens) list.append(list.size() > 1 ? "," : "") += std::to_string(token);
  return list + "]";
}

// The body is an object with a model, so it can be read.
Request make_request(const ApiRoute& route, std::span<const std::string_view> pieces) {
  auto body = std::make_shared<Bytes>();
  size_t size = 0;
  for (std::string_view piece : pieces) size += piece.size();
  body->reserve(size);
  for (std::string_view piece : pieces) body->append(piece);
  return *Request::read(route, std::move(body), "application/json", "");
}

Splice rest_of(const Request& request, const Terms& terms, const Answer& answer) {
  Splice body(request);
  // The router looks for stop strings itself. The context has been truncated already.
  for (std::string_view key : {"stop", "truncate_prompt_tokens", "kv_transfer_params", "max_tokens",
                               "max_completion_tokens", "min_tokens"}) {
    body.erase(key);
  }
  if (terms.min_tokens > answer.output_tokens) {
    body.set("min_tokens", std::to_string(terms.min_tokens - answer.output_tokens));
  }
  return body;
}

}  // namespace

bool can_be_rewritten(const Request& request) {
  const std::vector<JsonMember>& members = request.json()->members();
  // A splice would write the whole context once for each copy of a key.
  auto is_repeated = [&](std::string_view key) {
    return std::ranges::count_if(members, [&](const JsonMember& m) { return m.key.equals(key); }) >
           1;
  };
  return request.body().size() <= kMaxBodyBytes && members.size() <= kMaxMembers &&
         !is_repeated("prompt") && !is_repeated("messages") && !is_repeated("kv_transfer_params");
}

Request with_token_ids(const Request& request) {
  Splice body(request);
  body.set("return_token_ids", "true");
  return make_request(request.route(), body.pieces());
}

Request detokenization(const Request& request, std::span<const uint32_t> tokens) {
  const std::string list = json_list(tokens);
  const std::string_view pieces[] = {R"({"model":)", request.field("model").raw(), R"(,"tokens":)",
                                     list, "}"};
  return make_request(*find_route("/detokenize"), pieces);
}

Request completion_of(const Request& request, const Terms& terms, const Answer& answer,
                      uint64_t tokens_left) {
  Splice body = rest_of(request, terms, answer);
  if (terms.is_chat) {
    for (std::string_view key : kChatOnlyFields) body.erase(key);
  }
  body.set("prompt", json_list(answer.context));
  body.set("max_tokens", std::to_string(tokens_left));
  return make_request(*find_route("/v1/completions"), body.pieces());
}

Request chat_continuing(const Request& request, const Terms& terms, const Answer& answer) {
  std::string messages = "[";
  for (JsonValue message : request.field("messages").elements()) {
    messages.append(message.raw()) += ',';
  }
  messages += R"({"role":"assistant","content":)" + json_string(answer.text) + "}]";

  Splice body = rest_of(request, terms, answer);
  body.set("messages", messages);
  body.set("continue_final_message", "true");
  body.set("add_generation_prompt", "false");
  if (!terms.has_media) {
    body.set("kv_transfer_params", R"({"prompt_token_ids":)" + json_list(answer.context) + "}");
  }
  if (terms.max_tokens) {
    body.set("max_tokens", std::to_string(*terms.max_tokens - answer.output_tokens));
  }
  return make_request(request.route(), body.pieces());
}

}  // namespace warmroute::resume
