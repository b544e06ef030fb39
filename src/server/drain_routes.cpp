#include "server/drain_routes.h"

#include <optional>
#include <string>
#include <utility>

#include "lib/base/url.h"
#include "lib/json/json_builder.h"
#include "server/engine_list.h"

namespace warmroute {

Task<http::Response> set_drained(OperatorCall call, Fleet& fleet, bool drained) {
  const std::string id = query_parameter(call.head.query, "id").value_or("");
  const std::optional<bool> is_known = co_await call.on_control_loop(
      [&fleet, id, drained] { return fleet.set_drained(id, drained); });
  const SharedSnapshot snapshot = fleet.snapshot();
  auto member = named_engine(call, *snapshot);
  if (!member && !is_known.value_or(false)) co_return response_of(std::move(member.error()));
  // The drain of an engine that has left can be undone too, and that engine has no row.
  JsonObjectBuilder body;
  body.set("status", "success");
  body.set("engine", member ? std::optional(engine_row(**member)) : std::nullopt);
  co_return http::Response{200, body.take()};
}

}  // namespace warmroute
