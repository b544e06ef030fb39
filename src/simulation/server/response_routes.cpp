// OpenAI's Responses API, with the store that vLLM keeps in each engine's memory.

#include <fmt/core.h>

#include <memory>
#include <utility>

#include "lib/base/text.h"
#include "lib/base/uuid.h"
#include "lib/http/exchange.h"
#include "simulation/server/generate.h"
#include "simulation/server/handlers.h"

namespace warmroute::sim {
namespace {

std::string text_part(std::string_view text) {
  return fmt::format(R"({{"type":"output_text","text":{},"annotations":[]}})", json_string(text));
}

std::string item_id(const StoredResponse& response) {
  return "msg_" + response.id.substr(response.id.find('_') + 1);
}

bool has_output(const StoredResponse& response) {
  return response.context.size() > response.input_tokens;
}

bool has_ended(const StoredResponse& response) {
  return response.status == "completed" || response.status == "incomplete";
}

std::string output_item(const StoredResponse& response) {
  const bool done = has_output(response);
  return fmt::format(
      R"({{"id":"{}","type":"message","role":"assistant","status":"{}","content":[{}]}})",
      item_id(response), done ? "completed" : "in_progress", done ? text_part(response.text) : "");
}

std::string usage(const StoredResponse& response) {
  if (!has_ended(response)) return "null";
  return fmt::format(R"({{"input_tokens":{},"input_tokens_details":{{"cached_tokens":{}}},)"
                     R"("output_tokens":{},"output_tokens_details":{{"reasoning_tokens":0}},)"
                     R"("total_tokens":{}}})",
                     response.input_tokens, response.cached_tokens,
                     response.context.size() - response.input_tokens, response.context.size());
}

std::string to_json(const StoredResponse& response) {
  return fmt::format(
      R"({{"id":"{}","created_at":{},"incomplete_details":{},"model":{},"object":"response",)"
      R"("output":[{}],"parallel_tool_calls":true,"tool_choice":"auto","tools":[],)"
      R"("background":{},"previous_response_id":{},"status":"{}","usage":{}}})",
      response.id, response.created_at_unix_s,
      response.status == "incomplete" ? R"({"reason":"max_output_tokens"})" : "null",
      json_string(response.model), has_output(response) ? output_item(response) : "",
      response.background,
      response.previous_id.empty() ? "null" : json_string(response.previous_id), response.status,
      usage(response));
}

void record_output(const Batch& batch, StoredResponse& response) {
  const Generation& choice = batch.choices.front();
  const std::span<const uint32_t> output = choice.produced();
  response.context.insert(response.context.end(), output.begin(), output.end());
  response.text = choice.job().model.tokenizer.decode(output);
  response.cached_tokens = choice.cached_tokens();
  // vLLM reports an aborted response as completed.
  response.status = batch.limited && !choice.aborted() ? "incomplete" : "completed";
}

class ResponseFormat : public ReplyFormat {
 public:
  ResponseFormat(const Call& call, const Batch& batch, StoredResponse& response)
      : call_(call),
        model_(call.model),
        batch_(batch),
        response_(response),
        place_(fmt::format(R"("item_id":"{}","output_index":0,"content_index":0)",
                           item_id(response))) {}

  std::string whole() override {
    record_output(batch_, response_);
    std::string json = to_json(response_);
    if (const auto params = transfer_params(call_, batch_))
      json.insert(json.size() - 1, R"(,"kv_transfer_params":)" + *params);
    return json;
  }

  void open_stream(std::string& out) override {
    add_event(out, "response.created", R"("response":)" + to_json(response_));
    add_event(out, "response.in_progress", R"("response":)" + to_json(response_));
  }

  void add_delta(const Delta& delta, std::string& out) override {
    if (delta.tokens.empty()) return;
    if (delta.first) {
      add_event(out, "response.output_item.added", item_members());
      add_event(out, "response.content_part.added", part_members());
    }
    add_event(out, "response.output_text.delta",
              place_ + R"(,"logprobs":[],"delta":)" + json_text(model_, delta.tokens));
  }

  void close_stream(std::string& out) override {
    const std::string completed = R"("response":)" + whole();
    if (has_output(response_)) {
      add_event(out, "response.output_text.done",
                place_ + R"(,"logprobs":[],"text":)" + json_string(response_.text));
      add_event(out, "response.content_part.done", part_members());
      add_event(out, "response.output_item.done", item_members());
    }
    add_event(out, "response.completed", completed);
  }

 private:
  std::string item_members() const {
    return R"("output_index":0,"item":)" + output_item(response_);
  }
  std::string part_members() const { return place_ + R"(,"part":)" + text_part(response_.text); }

  void add_event(std::string& out, std::string_view type, std::string_view members) {
    append_named_event(out, type, fmt::format(R"(,{},"sequence_number":{})", members, events_++));
  }

  const Call& call_;
  const Model& model_;
  const Batch& batch_;
  StoredResponse& response_;
  const std::string place_;
  size_t events_ = 0;
};

Task<> finish_in_background(std::unique_ptr<Batch> batch,
                            std::shared_ptr<StoredResponse> response) {
  if (co_await batch->finish(response->cancellation)) record_output(*batch, *response);
}

// The one named by a path such as /v1/responses/ID or /v1/responses/ID/cancel.
Handled<StoredResponse*> response_in_path(const Call& call) {
  const std::string_view id = split(call.head.path, '/')[3];
  if (StoredResponse* response = call.engine.responses.find(id)) return response;
  return unknown_response(id);
}

}  // namespace

Task<Handled<>> create_response(Call& call) {
  const bool stores = call.json["store"].boolean() != false;
  if (call.wants("background") && !stores) co_return bad_request("`background` needs `store`.");
  Handled<Tokens> prompt = response_tokens(call);
  if (!prompt) co_return fail(prompt.error());
  auto batch = std::make_unique<Batch>();
  Handled<> started = co_await start_batch(call, {*prompt}, call.json["max_output_tokens"], *batch);
  if (!started) co_return started;

  auto response = std::make_shared<StoredResponse>();
  std::string own_id = "resp_" + random_uuid();
  std::erase(own_id, '-');
  response->id = call.json["request_id"].string().value_or(own_id);
  response->model = call.model.name;
  response->previous_id = call.json["previous_response_id"].string().value_or("");
  response->created_at_unix_s = unix_now();
  response->background = call.wants("background") && !call.wants("stream");
  response->input_tokens = prompt->size();
  response->context = std::move(*prompt);
  if (stores) call.engine.responses.add(response, batch->choices.front().job().tokens().size());

  if (response->background) {
    response->status = "queued";
    call.engine.background.spawn(finish_in_background(std::move(batch), response));
    co_await call.exchange.respond(json_reply(to_json(*response)));
  } else {
    ResponseFormat format(call, *batch, *response);
    co_await send_batch(call, *batch, format);
    if (!has_ended(*response)) response->status = "cancelled";
  }
  co_return started;
}

Answer get_response(Call& call) {
  return response_in_path(call).map(
      [](const StoredResponse* response) { return json_reply(to_json(*response)); });
}

Answer cancel_response(Call& call) {
  return response_in_path(call).and_then([](StoredResponse* response) -> Answer {
    if (response->status != "queued") return bad_request("Cannot cancel a synchronous response.");
    response->status = "cancelled";
    response->cancellation.cancel();
    return json_reply(to_json(*response));
  });
}

}  // namespace warmroute::sim
