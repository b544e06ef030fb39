#include "extensions/callbacks/message.h"

#include <algorithm>

#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/base/uuid.h"
#include "protocol/decoding.h"

namespace warmroute {
namespace {

// A body travels as a string, so that it arrives byte for byte, whatever it holds.
JsonObjectBuilder with_body(JsonObjectBuilder members, std::string_view body) {
  is_utf8(body) ? members.set("body", body) : members.set("body_base64", to_base64(body));
  return members;
}

// A form's text fields become an object, so that a callback can read every request as JSON.
JsonObjectBuilder request_json(const CalledRequest& called) {
  const Request& request = called.request;
  if (request.route().body != BodyKind::multipart) return with_body(called.members, request.body());
  JsonObjectBuilder fields;
  for (const FormPart& part : request.form()) {
    if (!part.filename) fields.set(part.name, part.content);
  }
  return with_body(called.members, fields.take());
}

JsonObjectBuilder reply_json(const CalledReply& reply, size_t max_decoded_bytes) {
  if (reply.body) {
    if (reply.content_encoding.empty()) return with_body(reply.members, *reply.body);
    const auto decoded = decode_body(reply.content_encoding, *reply.body, max_decoded_bytes);
    if (decoded) return with_body(reply.members, decoded->view());
  }
  return JsonObjectBuilder(reply.members).set("body", nullptr);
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
  if (status == 204 || status == 205 || status == 304) response.body.clear();
  if (response.body.empty() || response.headers.find("content-type")) response.content_type = "";
  return response;
}

}  // namespace

CalledRequest::CalledRequest(const Call& call, Request body) : request(std::move(body)) {
  JsonArrayBuilder headers;
  for (const http::Header& header : call.head.headers) {
    auto is_this = [&](std::string_view name) { return equals_ignoring_case(name, header.name); };
    // A key of the router's own goes no further, and the body has been decoded.
    if (call.key && std::ranges::any_of(kCredentialHeaders, is_this)) continue;
    if (is_this("content-encoding")) continue;
    std::string name(header.name);
    std::ranges::transform(name, name.begin(), to_lower);
    headers.push(JsonArrayBuilder().push(name).push(header.value));
  }
  members.set("call", random_uuid()).set("id", call.id).set("method", call.head.method);
  members.set("path", call.head.path).set("query", call.head.query);
  members.set("client", call.peer_address);
  members.set("key_name", call.key ? std::optional(call.key->name) : std::nullopt);
  members.set("model", call.model).set("headers", headers);
}

size_t CalledRequest::sent_bytes() const {
  size_t bytes = members.bytes() + (request.json() != nullptr ? request.body().size() : 0);
  for (const FormPart& part : request.form()) {
    if (!part.filename) bytes += part.name.size() + part.content.size();
  }
  return bytes;
}

CalledReply::CalledReply(ReplyCapture& capture)
    : content_encoding(capture.headers().find("content-encoding").value_or("")) {
  members.set("status", capture.status());
  members.set("content_type", capture.headers().find("content-type").value_or(""));
  members.set("complete", capture.finished());
  if (!capture.too_long()) body = std::move(capture.body());
}

std::string pre_request_message(const CalledRequest& request) {
  return JsonObjectBuilder()
      .set("event", "pre_request")
      .set("request", request_json(request))
      .take();
}

std::string post_request_message(const CalledRequest& request, const CalledReply& reply,
                                 size_t max_decoded_bytes) {
  JsonObjectBuilder message;
  message.set("event", "post_request").set("request", request_json(request));
  return message.set("response", reply_json(reply, max_decoded_bytes)).take();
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
