#include "extensions/tracing/otel/tracing.h"

#include <openssl/ssl.h>

#include "extensions/tracing/otel/exporter.h"
#include "extensions/tracing/otel/otlp.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace otel {
namespace {

using SharedTlsContext = std::shared_ptr<const http::TlsContext>;

// The control client's own context trusts the engines' authority, which need not be the
// collector's.
Result<SharedTlsContext> tls_for(const Collector& collector) {
  if (!collector.url.tls) return nullptr;
  auto tls = http::TlsContext::for_client(collector.tls);
  if (!tls) return fail("TLS to the OpenTelemetry collector: " + tls.error());
  if (collector.protocol == Protocol::grpc) {
    constexpr unsigned char kHttp2[] = {2, 'h', '2'};
    SSL_CTX_set_alpn_protos((*tls)->native(), kHttp2, sizeof kHttp2);
  }
  return tls;
}

std::unique_ptr<Transport> transport_to(const Collector& collector, http::Client& client,
                                        SharedTlsContext tls) {
  Url origin = collector.url;
  origin.target.clear();
  auto upstream = client.shared_upstream(std::move(origin), std::move(tls));
  return collector.protocol == Protocol::grpc ? make_grpc_transport(collector, std::move(upstream))
                                              : make_http_transport(collector, std::move(upstream));
}

class Tracing final : public Extension, spans::Sink {
 public:
  Tracing(Setup setup, SharedTlsContext tls, const ExtensionHost& host, bool serves_tls,
          std::shared_ptr<spans::Tracer> tracer)
      : setup_(std::move(setup)),
        serves_tls_(serves_tls),
        tracer_(std::move(tracer)),
        exporter_(setup_, transport_to(setup_.collector, host.control_client, std::move(tls)),
                  host.workers) {}

  void attach(Routes& /*routes*/, Proxy& proxy) override { tracer_->attach(*this, proxy); }
  Task<> run(Cancellation& stop) override { return exporter_.run(stop); }
  void write_metrics(MetricsWriter& out) const override { exporter_.write_metrics(out); }

 private:
  bool is_sampled(const spans::Trace& trace) const {
    return setup_.sampler.samples(trace.parent, trace.id);
  }

  void propagate(const spans::Trace& trace, http::Headers& headers) const override {
    const spans::TraceParent parent{trace.id, trace.attempts.back().id,
                                    trace_flags(trace, is_sampled(trace))};
    headers.remove("traceparent");
    // A new trace must not inherit the client's tracestate.
    if (!trace.parent) headers.remove("tracestate");
    headers.add("traceparent", parent.text());
  }

  void report(const spans::Trace& trace) override {
    if (is_sampled(trace)) exporter_.add(trace, serves_tls_);
  }

  const Setup setup_;
  const bool serves_tls_;
  const std::shared_ptr<spans::Tracer> tracer_;
  Exporter exporter_;
};

}  // namespace
}  // namespace otel

bool wants_tracing(const OtelSettings& settings) { return otel::names_collector(settings); }

Result<std::vector<std::string>> check_tracing(const OtelSettings& settings) {
  if (!wants_tracing(settings) || !otel::disabling_variable().empty()) return {};
  Result<otel::Setup> setup = otel::read_setup(settings);
  if (!setup) return fail(setup.error());
  if (auto tls = otel::tls_for(setup->collector); !tls) return fail(tls.error());
  return std::move(setup->warnings);
}

Result<std::unique_ptr<Extension>> open_tracing(const OtelSettings& settings,
                                                const ExtensionHost& host, bool serves_tls,
                                                std::shared_ptr<spans::Tracer> tracer) {
  if (const std::string_view variable = otel::disabling_variable(); !variable.empty()) {
    log::info("{} switches tracing off", variable);
    return std::make_unique<Extension>();
  }
  Result<otel::Setup> setup = otel::read_setup(settings);
  if (!setup) return fail(setup.error());
  for (const std::string& warning : setup->warnings) log::warning("{}", warning);
  auto tls = otel::tls_for(setup->collector);
  if (!tls) return fail(tls.error());
  log::info("Sending traces to {} over {}", setup->collector.origin(),
            setup->collector.protocol == otel::Protocol::grpc ? "gRPC" : "HTTP");
  return std::make_unique<otel::Tracing>(std::move(*setup), std::move(*tls), host, serves_tls,
                                         std::move(tracer));
}

}  // namespace warmroute
