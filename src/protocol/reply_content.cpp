#include "protocol/reply_content.h"

#include "lib/base/find_word.h"
#include "lib/base/text.h"
#include "lib/json/json_view.h"

namespace warmroute {
namespace {

using Failure = ReplyContent::Failure;

bool is_blank(JsonValue value) {
  return value.is_missing_or_null() || value.raw() == R"("")" ||
         (value.is_array() && value.elements().empty());
}

ReplyContent read_error(JsonValue error) {
  int64_t status = error["code"].integer().value_or(0);
  // Messages names its errors instead of numbering them.
  if (error["type"].equals("invalid_request_error") && status == 0) status = 400;
  if (error["type"].equals("overloaded_error")) status = 503;
  return {.failure = Failure::error,
          .error_status = status >= 400 && status < 600 ? static_cast<int>(status) : 500};
}

// Chats and completions.
ReplyContent read_choices(JsonValue choices) {
  ReplyContent content;
  for (JsonValue choice : choices.elements()) {
    for (const auto& [key, value] : choice.members()) {
      if (key.equals("delta") || key.equals("message")) {
        for (const JsonMember& part : value.members()) {
          content.has_output |= !part.key.equals("role") && !is_blank(part.value);
        }
      } else if (key.equals("finish_reason") && value.equals("abort")) {
        content.failure = Failure::abort;
      } else if (key.equals("finish_reason") && value.equals("error")) {
        content.failure = Failure::error;
        content.error_status = 500;
      } else if (key.equals("finish_reason") || key.equals("text") || key.equals("token_ids")) {
        content.has_output |= !is_blank(value);
      }
    }
  }
  return content;
}

// Whether a list of content blocks has any but empty texts.
bool has_text(JsonValue blocks) {
  for (JsonValue block : blocks.elements()) {
    if (block["text"].raw() != R"("")") return true;
  }
  return false;
}

// Messages has no word for an abort, and gives no stop reason instead.
ReplyContent read_message_end(JsonValue message, JsonValue stop_reason) {
  const std::optional<int64_t> tokens = message["usage"]["output_tokens"].integer();
  if (tokens == 0 && !has_text(message["content"])) return {false, Failure::no_tokens};
  return {true, stop_reason.is_missing_or_null() && tokens > 0 ? Failure::abort : Failure::none};
}

// vLLM calls an aborted response cancelled for gpt-oss, and completed for other models.
ReplyContent read_response(JsonValue response) {
  const JsonValue status = response["status"];
  if (status.equals("failed") && response["error"]) return read_error(response["error"]);
  const std::optional<int64_t> tokens = response["usage"]["output_tokens"].integer();
  if (status.equals("cancelled") && tokens) return {tokens > 0, Failure::abort};
  if (tokens != 0 || !(status.equals("completed") || status.equals("incomplete"))) return {true};
  for (JsonValue item : response["output"].elements()) {
    if (!item["content"].is_array() || has_text(item["content"])) return {true};
  }
  return {false, Failure::no_tokens};
}

}  // namespace

ReplyContent read_reply_content(std::string_view json) {
  const JsonValue root(trim(json));
  if (root.raw().empty() || root.raw() == "[DONE]") return {};
  JsonValue type;
  JsonValue object;
  JsonValue choices;
  for (const auto& [key, value] : root.members()) {
    if (key.equals("error") && !value.is_null()) return read_error(value);
    if (key.equals("type")) type = value;
    if (key.equals("object")) object = value;
    if (key.equals("choices")) choices = value;
  }
  if (type.equals("error") || object.equals("error")) return read_error(root);
  if (choices.is_array()) return read_choices(choices);
  if (object.equals("response")) return read_response(root);
  if (type.equals("message")) return read_message_end(root, root["stop_reason"]);
  if (type.equals("message_delta")) {
    return read_message_end(root, root["delta"]["stop_reason"]);
  }
  if (type.equals("message-end") && root["delta"]["finish_reason"].equals("ERROR")) {
    return read_error({});
  }
  for (const char* end : {"response.completed", "response.incomplete", "response.failed"}) {
    if (type.equals(end)) return read_response(root["response"]);
  }
  for (const char* frame : {"message_start", "message_stop", "ping", "response.created",
                            "response.in_progress", "response.queued", "message-start"}) {
    if (type.equals(frame)) return {};
  }
  return {.has_output = true};
}

bool may_report_failure(std::string_view json) {
  // The last is from "output_tokens", which the end of a message or a response has.
  return find_word(json, "error\"", "abort\"", "tput_t") != json.npos;
}

bool reports_missing_model(std::string_view json) {
  const JsonValue root(trim(json));
  const JsonValue error = root["error"].is_object() ? root["error"] : root;
  const std::string_view message = error["message"].escaped();
  return error["param"].equals("model") ||
         (message.starts_with("The model ") && message.find("does not exist") != message.npos);
}

}  // namespace warmroute
