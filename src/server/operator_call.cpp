#include "server/operator_call.h"

#include <fmt/core.h>

#include <string>

#include "engines/engine_queries.h"
#include "lib/base/url.h"

namespace warmroute {

Result<const Member*, ApiError> named_engine(const OperatorCall& call, const Snapshot& fleet) {
  const std::string id = query_parameter(call.head.query, "id").value_or("");
  if (id.empty()) return fail(plain_error(400, kMissingEngineId));
  if (const Member* member = fleet.find_engine(id)) return member;
  return fail(plain_error(400, fmt::format("Engine with Id {} not found.", id)));
}

http::Response response_of(ApiError error) { return {error.status, std::move(error.body)}; }

}  // namespace warmroute
