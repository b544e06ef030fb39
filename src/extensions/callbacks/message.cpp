#include "extensions/callbacks/message.h"

#include <fmt/core.h>

#include <algorithm>

#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/base/uuid.h"
#include "protocol/decoding.h"

namespace warmroute {
namespace {

void append_header(std::string& list, std::string_view name, std::string_view value) {
  std::string lower(name);
  std::ranges::transform(lower, lower.begin(), to_lower);
  if (!list.empty()) list += ',';
  list += fmt::format("[{},{}]", json_string(lower), json_string(value));
}

// A body travels as a string, so that it arrives byte for byte, whatever it holds.
void append_body(std::string& message, std::string_view body) {
  if (is_utf8(body)) {
    append_json_string(message.append(R"(,"body":)"), body);
  } else {
    message.append(R"(,"body_base64":")").append(to_base64(body)).append("\"");
  }
}

// So that a callback can read every request as JSON.
std::string text_fields_as_json(const std::vector<FormPart>& form) {
  std::string members;
  for (const FormPart& part : form) {
    if (part.filename) continue;
    if (!members.empty()) members += ',';
    members.append(json_string(part.name)).append(":").append(json_string(part.content));
  }
  return "{" + members + "}";
}

void append_reply_body(std::string& message, const CalledReply& reply, size_t max_decoded_bytes) {
  if (reply.body) {
    if (reply.content_encoding.empty()) return append_body(message, *reply.body);
    const auto decoded = decode_body(reply.content_encoding, *reply.body, max_decoded_bytes);
    if (decoded) return append_body(message, decoded->view());
  }
  message += R"(,"body":null)";
}

std::string begin_message(std::string_view event, const CalledRequest& called) {
  std::string message = fmt::format(R"({{"event":"{}","request":{{{})", event, called.members);
  const Request& request = called.request;
  if (request.route().body == BodyKind::multipart) {
    append_body(message, text_fields_as_json(request.form()));
  } else {
    append_body(message, request.body());
  }
  message += '}';
  return message;
}

Result<> add_reply_header(http::Headers& headers, JsonValue name, JsonValue value) {
  const std::string text = name.string().value_or("");
  if (!http::is_header_name(text) || !value.is_string()) {
    return fail("each of response.headers must be a header's name and a string");
  }
  if (!http::is_framing_header(text) && !equals_ignoring_case(text, "date")) {
    headers.add(text, *value.string());
  }
  return {};
}

// An object, or a list of pairs, which can repeat a name.
Result<> read_reply_headers(JsonValue given, http::Headers& headers) {
  for (const JsonMember& member : given.members()) {
    if (auto added = add_reply_header(headers, member.key, member.value); !added) return added;
  }
  for (JsonValue pair : given.elements()) {
    std::vector<JsonValue> parts;
    for (JsonValue part : pair.elements()) parts.insert(parts.end(), part);
    parts.resize(2);
    if (auto added = add_reply_header(headers, parts[0], parts[1]); !added) return added;
  }
  return {};
}

Result<http::Response> read_response(JsonValue given) {
  const int64_t status = given["status"].integer().value_or(0);
  if (status < 200 || status > 599) return fail("response.status must be from 200 to 599");
  http::Response response{static_cast<int>(status)};
  if (auto read = read_reply_headers(given["headers"], response.headers); !read) {
    return fail(read.error());
  }
  const JsonValue body = given["body"];
  if (auto encoded = given["body_base64"].string()) {
    auto bytes = from_base64(*encoded);
    if (!bytes) return fail("response.body_base64 is not base64");
    response.body = std::move(*bytes);
    response.content_type = "";
  } else if (body.is_string()) {
    response.body = *body.string();
    response.content_type = "text/plain; charset=utf-8";
  } else if (!body.is_missing_or_null()) {
    response.body = body.raw();
  }
  if (response.body.empty() || response.headers.find("content-type")) response.content_type = "";
  return response;
}

}  // namespace

CalledRequest::CalledRequest(const Call& call, Request body) : request(std::move(body)) {
  std::string headers;
  for (const http::Header& header : call.head.headers) {
    auto is_this = [&](std::string_view name) { return equals_ignoring_case(name, header.name); };
    // A key of the router's own goes no further, and the body has been decoded.
    if (call.key && std::ranges::any_of(kCredentialHeaders, is_this)) continue;
    if (!is_this("content-encoding")) append_header(headers, header.name, header.value);
  }
  members = fmt::format(
      R"("call":"{}","id":{},"method":{},"path":{},"query":{},"client":{},"key_name":{},)"
      R"("model":{},"headers":[{}])",
      random_uuid(), json_string(call.id), json_string(call.head.method),
      json_string(call.head.path), json_string(call.head.query), json_string(call.peer_address),
      call.key ? json_string(call.key->name) : "null", json_string(call.model), headers);
}

size_t CalledRequest::sent_bytes() const {
  size_t bytes = members.size() + (request.json() != nullptr ? request.body().size() : 0);
  for (const FormPart& part : request.form()) {
    if (!part.filename) bytes += part.name.size() + part.content.size();
  }
  return bytes;
}

CalledReply::CalledReply(ReplyCapture& capture)
    : members(fmt::format(R"("status":{},"content_type":{},"complete":{})", capture.status(),
                          json_string(capture.headers().find("content-type").value_or("")),
                          capture.finished())),
      content_encoding(capture.headers().find("content-encoding").value_or("")) {
  if (!capture.too_long()) body = std::move(capture.body());
}

std::string pre_request_message(const CalledRequest& request) {
  return begin_message("pre_request", request) + '}';
}

std::string post_request_message(const CalledRequest& request, const CalledReply& reply,
                                 size_t max_decoded_bytes) {
  std::string message = begin_message("post_request", request);
  message.append(R"(,"response":{)").append(reply.members);
  append_reply_body(message, reply, max_decoded_bytes);
  message += "}}";
  return message;
}

Result<CallbackAnswer> read_answer(std::string_view body) {
  if (trim(body).empty()) return CallbackAnswer();
  auto view = JsonView::parse(body);
  if (!view) return fail("its reply is neither empty nor a JSON object");
  CallbackAnswer answer{.wants_post_request = (*view)["post_request"].boolean().value_or(true)};
  if ((*view)["response"].is_missing_or_null()) return answer;
  return read_response((*view)["response"]).map([&](http::Response response) {
    answer.response = std::move(response);
    return std::move(answer);
  });
}

}  // namespace warmroute
