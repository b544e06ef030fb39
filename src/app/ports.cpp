#include "app/ports.h"

#include "lib/telemetry/log.h"
#include "protocol/api_error.h"
#include "server/error_replies.h"

namespace warmroute {
namespace {

Task<> say_what_is_served(http::Exchange& exchange, std::string_view what) {
  co_await exchange.respond(
      {404, detail_error(404, fmt::format("This port serves only {}", what)).body});
}

Task<> refuse_plain_http(http::Exchange& exchange) { return say_what_is_served(exchange, "gRPC"); }

}  // namespace

Result<Ports> Ports::open(const Settings& settings) {
  Ports ports;
  const PickerSettings& picker = settings.picker;
  const struct {
    std::optional<http::Listener>& listener;
    std::optional<uint16_t> port;
    std::string_view flag;
  } wanted[] = {{ports.http_, settings.port, ""},
                {ports.grpc_, picker.grpc_port, "--grpc-port: "},
                {ports.health_, picker.health_port, "--grpc-health-port: "},
                {ports.metrics_, picker.metrics_port, "--metrics-port: "}};
  for (const auto& [listener, port, flag] : wanted) {
    if (!port) continue;
    auto opened = http::Listener::open(settings.host, *port);
    if (!opened) return fail(std::string(flag) + opened.error());
    listener.emplace(std::move(*opened));
  }
  return ports;
}

std::vector<ServingLoops::Port> Ports::services(const Picker::Dispatch& dispatch, Picker& picker,
                                                const Certificates& certificates) const {
  std::vector<ServingLoops::Port> ports;
  auto add = [&](const std::optional<http::Listener>& listener, auto make_service) {
    if (listener) ports.push_back({*listener, make_service});
  };
  add(http_, [&](LoopContext& loop) {
    return http::Service{
        .handler = [&](http::Exchange& exchange) { return dispatch(exchange, loop, nullptr); },
        .tls = &certificates.http,
        .edit_error = adapt_error};
  });
  add(grpc_, [&](LoopContext& loop) {
    return http::Service{
        .handler = refuse_plain_http,
        .grpc_handler =
            [&](http::OpenedStream call) { return picker.serve(std::move(call), loop); },
        .tls = &certificates.grpc,
        .edit_error = adapt_error};
  });
  add(health_, [&](LoopContext& /*loop*/) {
    return http::Service{.handler = refuse_plain_http,
                         .grpc_handler = [&](http::OpenedStream call) {
                           return picker.serve_health(std::move(call));
                         }};
  });
  add(metrics_, [&](LoopContext& loop) {
    return http::Service{.handler = [&](http::Exchange& exchange) {
      return exchange.head().path == "/metrics" ? dispatch(exchange, loop, nullptr)
                                                : say_what_is_served(exchange, "/metrics");
    }};
  });
  return ports;
}

void Ports::log(const std::string& host, const Certificates& certificates) const {
  if (grpc_) {
    log::info("Picking endpoints on {}, {} TLS", join_host_port(host, grpc_->port()),
              certificates.grpc.get() ? "with" : "without");
    log::info(
        "The gateway carries picked requests, so retries, timeouts, keep-alive comments and "
        "WebSockets are off for them");
  }
  if (health_) log::info("Serving gRPC health on {}", join_host_port(host, health_->port()));
  if (metrics_) log::info("Serving metrics on {}", join_host_port(host, metrics_->port()));
  log::info("Listening on {}://{}", certificates.http.get() ? "https" : "http",
            join_host_port(host, http_port()));
}

}  // namespace warmroute
