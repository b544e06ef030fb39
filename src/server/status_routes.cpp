#include "server/status_routes.h"

#include "lib/base/version.h"
#include "lib/json/json_builder.h"
#include "protocol/api_error.h"
#include "server/listings.h"

namespace warmroute {
namespace {

http::Response health_reply(const Health& health) {
  JsonObjectBuilder body;
  body.set("status", health.draining ? "draining" : "healthy");
  if (!health.warnings.empty()) body.set("warnings", health.warnings);
  return {health.draining ? 503 : 200,
          body.add("dynamic_config", health.dynamic_config.value_or("")).take()};
}

http::Response ready_reply(const Health& health) {
  if (health.draining) return {503, R"({"status":"draining"})"};
  if (!health.has_fleet) return {503, R"({"status":"discovering"})"};
  return {200, R"({"status":"ready"})"};
}

// The page of a large fleet takes milliseconds to write, so a worker writes it.
Task<> serve_metrics(http::Exchange& exchange, const StatusSources& sources, WorkerPool& workers) {
  std::optional<std::string> page = co_await workers.run([&] {
    MetricsWriter out;
    sources.write_metrics(out);
    return out.take();
  });
  http::Response response{503,
                          openai_error(503, "router_overloaded", "The workers are busy.").body};
  if (page) response = {200, std::move(*page), "text/plain; version=0.0.4; charset=utf-8"};
  co_await exchange.respond(std::move(response));
}

}  // namespace

void add_status_routes(Routes& routes, StatusSources sources, WorkerPool& workers) {
  routes.add_simple("GET", "/health", Audience::anyone,
                    [health = sources.health](const Incoming&) { return health_reply(health()); });
  routes.add_simple("GET", "/ready", Audience::anyone,
                    [health = sources.health](const Incoming&) { return ready_reply(health()); });
  routes.add_simple("GET", "/version", Audience::clients, [](const Incoming&) {
    return http::Response{200, JsonObjectBuilder().set("version", version()).take()};
  });
  routes.add_simple("GET", "/v1/models", Audience::clients, [](const Incoming& incoming) {
    return http::Response{200, list_models(*incoming.loop.routing(), incoming.key.get())};
  });
  routes.add_simple("GET", "/engines", Audience::admins, [](const Incoming& incoming) {
    return http::Response{200, list_engines(*incoming.loop.routing()->fleet)};
  });
  routes.add("GET", "/metrics", Audience::anyone,
             [sources = std::move(sources), &workers](Incoming incoming) {
               return serve_metrics(incoming.exchange, sources, workers);
             });
}

}  // namespace warmroute
