#include "server/operator_routes.h"

#include "proxy/call.h"

namespace warmroute {
namespace {

Task<> serve(const SleepRoutes& sleep, Incoming incoming) {
  http::Exchange& exchange = incoming.exchange;
  const std::string id = request_id_of(exchange.head());
  auto body = co_await exchange.read_body();
  http::Response response;
  if (body) {
    response = co_await sleep.handle(exchange.head(), body->view(), id, incoming.loop.client(),
                                     exchange.cancellation());
  } else {
    response = http::refusal_for(body.error());
  }
  response.headers.add("X-Request-Id", id);
  co_await exchange.respond(std::move(response));
}

}  // namespace

void add_sleep_routes(Routes& routes, const SleepRoutes& sleep) {
  auto handler = [&sleep](Incoming incoming) { return serve(sleep, incoming); };
  routes.add("POST", "/sleep", Audience::admins, handler);
  routes.add("POST", "/wake_up", Audience::admins, handler);
  routes.add("GET", "/is_sleeping", Audience::admins, handler);
}

}  // namespace warmroute
