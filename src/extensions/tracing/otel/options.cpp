#include "extensions/tracing/otel/settings.h"

namespace warmroute {

void add_otel_options(flags::Table& table, OtelSettings& settings) {
  table.section("OpenTelemetry");
  table
      .add("otel-endpoint", flags::text(settings.endpoint, "HOST:PORT"),
           "Send a trace of each request to this OTLP collector. It may be a URL. The standard "
           "OTEL_* variables apply too.")
      .default_is("OTEL_EXPORTER_OTLP_ENDPOINT");
  table
      .add("otel-protocol", flags::choice(settings.protocol, {"grpc", "http/protobuf"}),
           "How traces travel.")
      .default_is("http/protobuf for port 4318 or a URL with a path, else grpc");
  table
      .add("otel-service-name", flags::text(settings.service_name, "NAME"),
           "The router's name in traces.")
      .default_is("vllm-router");
  table.add("otel-secure", flags::toggle(settings.secure), "Reach the collector over TLS.");
}

}  // namespace warmroute
