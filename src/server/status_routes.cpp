#include "server/status_routes.h"

#include "lib/base/url.h"
#include "lib/base/version.h"
#include "lib/json/json_builder.h"
#include "protocol/api_error.h"
#include "proxy/errors.h"
#include "server/engine_list.h"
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

std::string models_for(const Incoming& incoming) {
  return list_models(*incoming.loop.routing(), incoming.key.get());
}

// It reads the list, so that the two cannot disagree.
http::Response model_reply(const Incoming& incoming) {
  const std::string name = percent_decode(incoming.parameter);
  const std::string list = models_for(incoming);
  for (JsonValue card : JsonValue(list)["data"].elements()) {
    if (card["id"].equals(name)) return {200, std::string(card.raw())};
  }
  constexpr size_t kMaxShownBytes = 512;
  return to_response(
      openai_error(404, "invalid_request_error",
                   "Model '" + name.substr(0, kMaxShownBytes) +
                       "' not found. Available models can be listed at /v1/models."));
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
  response.headers.add("Retry-After", "1");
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
    return http::Response{200, models_for(incoming)};
  });
  routes.add_simple("GET", "/v1/models/{...}", Audience::clients, model_reply);
  routes.add_simple("GET", "/engines", Audience::admins, [](const Incoming& incoming) {
    return http::Response{
        200, list_engines(*incoming.loop.routing()->fleet, incoming.exchange.head().query)};
  });
  routes.add("GET", "/metrics", Audience::anyone,
             [sources = std::move(sources), &workers](Incoming incoming) {
               return serve_metrics(incoming.exchange, sources, workers);
             });
}

}  // namespace warmroute
