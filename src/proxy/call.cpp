#include "proxy/call.h"

#include "base/text.h"
#include "base/uuid.h"

namespace warmroute {

std::string request_id_of(const http::RequestHead& head) {
  std::string_view given = head.find("x-request-id").value_or("");
  return given.empty() ? random_uuid() : std::string(given);
}

void add_credentials(http::Fields& fields, const Call& call, std::string_view engine_key) {
  if (call.key) {
    fields.add_bearer(engine_key);
    return;
  }
  for (const http::Field& field : call.head.fields) {
    for (std::string_view name : kCredentialFields) {
      if (equals_ignoring_case(field.name, name)) fields.add(field.name, field.value);
    }
  }
}

Task<> refuse(Call& call, ApiError error) {
  http::Response response{error.status, std::move(error.body)};
  response.fields.add("X-Request-Id", call.id);
  if (error.retry_after_s > 0)
    response.fields.add("Retry-After", std::to_string(error.retry_after_s));
  co_await call.out->respond(std::move(response));
}

}  // namespace warmroute
