#include "app/access_log.h"

#include "lib/telemetry/log.h"
#include "proxy/outcome.h"

namespace warmroute {

Task<> dispatch_and_log(const Routes& routes, http::Exchange& exchange, LoopContext& loop,
                        Gateway* gateway) {
  constexpr size_t kMaxShownPathBytes = 256;
  co_await routes.dispatch(exchange, loop, gateway);
  const http::RequestHead& head = exchange.head();
  log::info(R"({} - "{} {} HTTP/{}" {})", exchange.peer_address(), head.method,
            head.path.substr(0, kMaxShownPathBytes),
            head.http_2     ? "2"
            : head.http_1_0 ? "1.0"
                            : "1.1",
            exchange.status() == 0 || exchange.client_has_left()
                ? status_after_leaving(exchange.status())
                : exchange.status());
}

}  // namespace warmroute
