#include "protocol/error_shapes.h"

#include <algorithm>
#include <initializer_list>

#include "lib/base/text.h"
#include "lib/json/json_builder.h"
#include "lib/json/json_view.h"

namespace warmroute {
namespace {

void copy_members(JsonValue object, std::initializer_list<std::string_view> except,
                  JsonObjectBuilder& to) {
  for (const JsonMember& member : object.members()) {
    if (std::ranges::none_of(except, [&](auto name) { return member.key.equals(name); })) {
      to.set(member.key, member.value);
    }
  }
}

}  // namespace

std::optional<std::string> error_message(std::string_view body) {
  const auto json = JsonView::parse(body);
  if (!json) return std::nullopt;
  const JsonView& root = *json;
  for (JsonValue text :
       {root["error"]["message"], root["error"], root["message"], root["detail"]}) {
    if (text.is_string()) return text.string();
  }
  return std::nullopt;
}

std::string_view anthropic_error_type(int status) {
  switch (status) {
    case 401:
      return "authentication_error";
    case 402:
      return "billing_error";
    case 403:
      return "permission_error";
    case 404:
      return "not_found_error";
    case 413:
      return "request_too_large";
    case 429:
      return "rate_limit_error";
    case 408:
    case 504:
      return "timeout_error";
    case 503:
    case 529:
      return "overloaded_error";
    default:
      return status < 500 ? "invalid_request_error" : "api_error";
  }
}

std::optional<std::string> in_anthropic_shape(int status, std::string_view body,
                                              std::string_view request_id) {
  const std::optional<std::string> message = error_message(body);
  const JsonValue root(trim(body));
  if (!message || (root["type"].equals("error") && root["error"].is_object())) return std::nullopt;
  JsonObjectBuilder error;
  error.set("type", anthropic_error_type(status)).set("message", *message);
  copy_members(root["error"], {"type", "message"}, error);
  JsonObjectBuilder shaped;
  shaped.set("type", "error").set("error", error).set("request_id", request_id);
  copy_members(root, {"type", "error", "request_id"}, shaped);
  return shaped.take();
}

std::optional<std::string> in_openai_shape(int status, std::string_view body) {
  const std::optional<std::string> message = error_message(body);
  const JsonValue root(trim(body));
  if (!message || root["error"]["type"]) return std::nullopt;
  JsonObjectBuilder error;
  error.set("message", *message)
      .set("type", status < 500 ? "invalid_request_error" : "server_error");
  if (!root["error"]["param"]) error.set("param", nullptr);
  if (!root["error"]["code"]) error.set("code", status);
  copy_members(root["error"], {"message"}, error);
  JsonObjectBuilder shaped;
  shaped.set("error", error);
  copy_members(root, {"error"}, shaped);
  return shaped.take();
}

}  // namespace warmroute
