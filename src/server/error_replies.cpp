#include "server/error_replies.h"

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "lib/base/text.h"
#include "protocol/api_error.h"
#include "protocol/error_shapes.h"
#include "proxy/call.h"

namespace warmroute {
namespace {

// OpenAI's libraries show nothing of {"error":"text"}. All send this header, even when a framework
// has replaced their User-Agent.
bool is_openai_library(const http::RequestHead& request) {
  return request.find("x-stainless-lang") ||
         request.find("user-agent").value_or("").find("OpenAI/") != std::string_view::npos;
}

void add_if_missing(http::Headers& headers, std::string_view name, std::string_view value) {
  if (!headers.find(name)) headers.add(name, value);
}

}  // namespace

void adapt_error(const http::RequestHead& request, http::Response& reply) {
  http::Headers& headers = reply.headers;
  if (headers.find("x-warmroute-engine")) return;
  if (!headers.find("x-request-id")) headers.add("X-Request-Id", request_id_of(request));
  if (reply.status == 401) add_if_missing(headers, "WWW-Authenticate", "Bearer");

  std::optional<std::string> shaped;
  if (request.find("anthropic-version")) {
    const std::string id(*headers.find("x-request-id"));
    add_if_missing(headers, "request-id", id);
    // A callback may refuse in plain text.
    if (starts_with_ignoring_case(headers.find("content-type").value_or(""), "text/plain") &&
        !headers.find("content-encoding")) {
      reply.body = plain_error(reply.status, reply.body).body;
      headers.remove("content-type").add("Content-Type", "application/json");
    }
    shaped = in_anthropic_shape(reply.status, reply.body, id);
  } else if (is_openai_library(request)) {
    shaped = in_openai_shape(reply.status, reply.body);
  }
  if (shaped) reply.body = std::move(*shaped);
}

}  // namespace warmroute
