#include "app/extensions.h"

#include "access/certificate.h"
#include "access/client_keys.h"
#include "access/cors.h"
#include "proxy/trace_recorder.h"
#include "resume/resumer.h"

namespace warmroute {
namespace {

// For a feature that is only a screen with metrics.
template <class AnyScreen>
std::unique_ptr<Extension> as_extension(std::unique_ptr<AnyScreen> screen) {
  struct Adapter : Extension {
    explicit Adapter(std::unique_ptr<AnyScreen> own) : adapted(std::move(own)) {}
    void attach(Routes& /*routes*/, Proxy& proxy) override { proxy.add_screen(*adapted); }
    void write_metrics(MetricsWriter& out) const override { adapted->write_metrics(out); }
    std::unique_ptr<AnyScreen> adapted;
  };
  return std::make_unique<Adapter>(std::move(screen));
}

}  // namespace

Result<Extensions> open_extensions(const Settings& settings, http::ServerCommons& commons) {
  using Opened = Result<std::unique_ptr<Extension>>;
  const AccessSettings& access = settings.access;
  const struct {
    bool is_on;
    std::function<Opened()> open;
  } table[] = {
      {!access.certificate_path.empty(), [&] { return open_certificate(access, commons.tls); }},
      {!access.cors_origins.empty(), [&] { return make_cors(access.cors_origins); }},
      {!access.keys_path.empty(), [&] { return open_client_keys(access.keys_path); }},
      {!settings.record_trace.empty(),
       [&] { return TraceRecorder::open(settings.record_trace).map(as_extension<TraceRecorder>); }},
      // Last, so that the other screens see one request and one reply.
      {settings.resume.enabled,
       [&] { return as_extension(std::make_unique<Resumer>(settings.resume)); }},
  };
  Extensions extensions;
  for (const auto& [is_on, open] : table) {
    if (!is_on) continue;
    Opened opened = open();
    if (!opened) return fail(opened.error());
    extensions.push_back(std::move(*opened));
  }
  return extensions;
}

}  // namespace warmroute
