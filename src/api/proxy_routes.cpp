#include "api/proxy_routes.h"

namespace warmroute {

void add_proxy_routes(Routes& routes, Proxy& proxy) {
  for (const Route& route : proxy_routes()) {
    routes.add(route.method, route.path, Audience::clients,
               [&proxy, &route](Visit visit) { return proxy.serve(std::move(visit), route); });
  }
  auto stored_response = [&proxy](Visit visit) {
    return proxy.serve_stored_response(std::move(visit));
  };
  routes.add("GET", "/v1/responses/{}", Audience::clients, stored_response);
  routes.add("POST", "/v1/responses/{}/cancel", Audience::clients, stored_response);
}

}  // namespace warmroute
