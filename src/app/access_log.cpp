#include "app/access_log.h"

#include "lib/telemetry/log.h"
#include "proxy/outcome.h"

namespace warmroute {

Task<> dispatch_and_log(const Routes& routes, http::Exchange& exchange, LoopContext& loop) {
  constexpr size_t kMaxShownPathBytes = 256;
  co_await routes.dispatch(exchange, loop);
  const http::RequestHead& head = exchange.head();
  log::info(R"({} - "{} {} HTTP/1.{}" {})", exchange.peer_address(), head.method,
            head.path.substr(0, kMaxShownPathBytes), head.http_1_0 ? 0 : 1,
            exchange.status() == 0 || exchange.client_has_left()
                ? status_after_leaving(exchange.status())
                : exchange.status());
}

}  // namespace warmroute
