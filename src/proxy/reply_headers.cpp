#include "proxy/reply_headers.h"

namespace warmroute {
namespace {

constexpr std::string_view kReplacedHeaders[] = {
    "date", "server", "x-request-id", "x-warmroute-engine",
    // vLLM allows every origin, and that is the router's to decide.
    "access-control-allow-origin", "access-control-allow-credentials",
    "access-control-expose-headers"};

}  // namespace

void add_request_id(http::Headers& headers, const Call& call) {
  headers.add("X-Request-Id", call.id);
  if (call.api != nullptr &&
      (call.api->api == Api::messages || call.api->api == Api::count_tokens)) {
    headers.remove("request-id").add("request-id", call.id);
  }
}

http::Headers relayed_headers(const http::ResponseHead& reply, const Call& call,
                              std::string_view server_id,
                              std::span<const std::string_view> hidden) {
  http::Headers headers;
  headers.add_end_to_end(reply, kReplacedHeaders);
  for (std::string_view name : hidden) headers.remove(name);
  add_request_id(headers, call);
  headers.add("X-Warmroute-Engine", server_id);
  return headers;
}

}  // namespace warmroute
