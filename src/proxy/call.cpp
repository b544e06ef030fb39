#include "proxy/call.h"

#include "lib/base/text.h"
#include "lib/base/uuid.h"

namespace warmroute {

std::string request_id_of(const http::RequestHead& head) {
  std::string_view given = head.find("x-request-id").value_or("");
  return given.empty() ? random_uuid() : std::string(given);
}

void add_credentials(http::Headers& headers, const Call& call, std::string_view engine_key) {
  if (call.key) {
    headers.add_bearer(engine_key);
    return;
  }
  for (const http::Header& header : call.head.headers) {
    for (std::string_view name : kCredentialHeaders) {
      if (equals_ignoring_case(header.name, name)) headers.add(header.name, header.value);
    }
  }
}

Task<> refuse(Call& call, ApiError error) {
  http::Response response{error.status, std::move(error.body)};
  response.headers.add("X-Request-Id", call.id);
  if (error.retry_after_s > 0)
    response.headers.add("Retry-After", std::to_string(error.retry_after_s));
  co_await call.out->respond(std::move(response));
}

}  // namespace warmroute
