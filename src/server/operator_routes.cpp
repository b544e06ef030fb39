#include "server/operator_routes.h"

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "proxy/call.h"
#include "server/adapter_routes.h"
#include "server/drain_routes.h"

namespace warmroute {
namespace {

using Operation = std::function<Task<http::Response>(OperatorCall)>;

Task<> serve_operator(const Operation& operation, LoopInbox& control_loop, Incoming incoming) {
  http::Exchange& exchange = incoming.exchange;
  const std::string id = request_id_of(exchange.head());
  auto body = co_await exchange.read_body();
  http::Response response;
  if (body) {
    response = co_await operation({exchange.head(), body->view(), id, incoming.loop.client(),
                                   control_loop, exchange.cancellation()});
  } else {
    response = http::refusal_for(body.error());
  }
  response.headers.add("X-Request-Id", id);
  co_await exchange.respond(std::move(response));
}

void add_operation(Routes& routes, std::string_view method, std::string_view path,
                   Operation operation) {
  routes.add(
      method, path, Audience::admins,
      [operation = std::move(operation), inbox = Loop::current().inbox()](Incoming incoming) {
        return serve_operator(operation, *inbox, std::move(incoming));
      });
}

}  // namespace

void add_sleep_routes(Routes& routes, const SleepRoutes& sleep) {
  auto handle = [&sleep](OperatorCall call) { return sleep.handle(call); };
  add_operation(routes, "POST", "/sleep", handle);
  add_operation(routes, "POST", "/wake_up", handle);
  add_operation(routes, "GET", "/is_sleeping", handle);
}

void add_drain_routes(Routes& routes, Fleet& fleet) {
  add_operation(routes, "POST", "/drain",
                [&fleet](OperatorCall call) { return set_drained(call, fleet, true); });
  add_operation(routes, "POST", "/undrain",
                [&fleet](OperatorCall call) { return set_drained(call, fleet, false); });
}

void add_adapter_routes(Routes& routes, Fleet& fleet, FleetKeeper& keeper) {
  add_operation(routes, "POST", "/v1/load_lora_adapter", [&fleet, &keeper](OperatorCall call) {
    return change_adapter(call, fleet, keeper, AdapterChange::load);
  });
  add_operation(routes, "POST", "/v1/unload_lora_adapter", [&fleet, &keeper](OperatorCall call) {
    return change_adapter(call, fleet, keeper, AdapterChange::unload);
  });
}

}  // namespace warmroute
