#include "server/proxy_routes.h"

#include <memory>

#include "lib/base/text.h"

namespace warmroute {
namespace {

struct ExtraRoute {
  explicit ExtraRoute(std::string text) : path(std::move(text)) {}
  ExtraRoute(const ExtraRoute&) = delete;
  ExtraRoute& operator=(const ExtraRoute&) = delete;

  const std::string path;
  const ApiRoute json{path, "POST", Api::other};
  const ApiRoute form{path, "POST", Api::other, BodyKind::multipart};
};

}  // namespace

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

Result<> add_extra_routes(Routes& routes, Proxy& proxy, std::span<const std::string> paths) {
  for (const std::string& path : paths) {
    if (routes.has(path)) return fail("--extra-routes: the router already serves " + path);
    routes.add("POST", path, Audience::clients,
               [&proxy, route = std::make_shared<ExtraRoute>(path)](Incoming incoming) {
                 const bool is_form = starts_with_ignoring_case(
                     incoming.exchange.head().find("content-type").value_or(""), "multipart/");
                 return proxy.serve(std::move(incoming), is_form ? route->form : route->json);
               });
  }
  return {};
}

}  // namespace warmroute
