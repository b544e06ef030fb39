#include "proxy/call.h"

#include "lib/base/text.h"
#include "lib/base/uuid.h"
#include "proxy/errors.h"
#include "proxy/recording.h"
#include "proxy/reply_headers.h"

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

Task<Outcome> respond(const Call& call, http::ReplyWriter& out, http::Response response) {
  const int status = response.status;
  add_request_id(response.headers, call);
  co_await out.respond(std::move(response));
  co_return Outcome{
      .verdict = status < 500 || status == 503 ? verdict_of_status(status) : Verdict::inconclusive,
      .status = status};
}

Task<Outcome> refuse(const Call& call, http::ReplyWriter& out, ApiError error) {
  if (call.recording != nullptr) call.recording->on_refusal(error.body);
  const std::chrono::seconds retry_after(error.retry_after_s);
  Outcome outcome = co_await respond(call, out, to_response(std::move(error)));
  outcome.retry_after = retry_after;
  co_return outcome;
}

}  // namespace warmroute
