#include "server/proxy_routes.h"

namespace warmroute {

void add_proxy_routes(Routes& routes, Proxy& proxy) {
  for (const ApiRoute& route : proxy_routes()) {
    routes.add(route.method, route.path, Audience::clients, [&proxy, &route](Incoming incoming) {
      return proxy.serve(std::move(incoming), route);
    });
  }
  auto stored_response = [&proxy](Incoming incoming) {
    return proxy.serve_stored_response(std::move(incoming));
  };
  routes.add("GET", "/v1/responses/{}", Audience::clients, stored_response);
  routes.add("POST", "/v1/responses/{}/cancel", Audience::clients, stored_response);
}

}  // namespace warmroute
