#include "api/proxy_routes.h"

namespace warmroute {

void add_proxy_routes(Routes& routes, Proxy& proxy) {
  for (const Route& route : proxy_routes()) {
    routes.add(route.method, route.path, [&proxy, &route](Visit visit) {
      return proxy.serve(visit.exchange, route, visit.loop);
    });
  }
  auto stored_response = [&proxy](Visit visit) {
    return proxy.serve_stored_response(visit.exchange, visit.parameter, visit.loop);
  };
  routes.add("GET", "/v1/responses/{}", stored_response);
  routes.add("POST", "/v1/responses/{}/cancel", stored_response);
}

}  // namespace warmroute
