#include "app/extensions.h"

#include "extensions/access/client_keys.h"
#include "extensions/access/cors.h"
#include "extensions/batches/batch_api.h"
#include "extensions/callbacks/callbacks.h"
#include "extensions/console/console.h"
#include "extensions/pii/pii_filter.h"
#include "extensions/providers/providers.h"
#include "extensions/replicas/shared_state.h"
#include "extensions/request_log/request_log.h"
#include "extensions/resume/resumer.h"
#include "extensions/semantic_cache/semantic_cache.h"
#include "extensions/tracing/otel/tracing.h"
#include "extensions/tracing/sentry/sentry.h"
#include "extensions/workload_recorder/trace_recorder.h"

namespace warmroute {
namespace {

// For a feature that is only a filter with metrics.
template <class AnyFilter>
std::unique_ptr<Extension> as_extension(std::unique_ptr<AnyFilter> filter) {
  struct Adapter : Extension {
    explicit Adapter(std::unique_ptr<AnyFilter> own) : adapted(std::move(own)) {}
    void attach(Routes& /*routes*/, Proxy& proxy) override { proxy.add_filter(*adapted); }
    void write_metrics(MetricsWriter& out) const override { adapted->write_metrics(out); }
    std::unique_ptr<AnyFilter> adapted;
  };
  return std::make_unique<Adapter>(std::move(filter));
}

}  // namespace

Result<Extensions> open_extensions(const Settings& settings, const ExtensionHost& host,
                                   Certificates& certificates) {
  using Opened = Result<std::unique_ptr<Extension>>;
  const AccessSettings& access = settings.access;
  const bool has_keys = !access.keys_path.empty();
  const bool can_reload = !settings.yaml_config_path.empty() || !settings.json_config_path.empty();
  const auto rates = has_keys ? std::make_shared<KeyRates>() : nullptr;
  const auto keys = std::make_shared<Published<KeyRing>>();
  KeyFinder find_key;
  if (has_keys) find_key = [keys](std::string_view name) { return keys->get()->named(name); };
  auto certificate_keepers = certificates.open(settings);
  if (!certificate_keepers) return fail(certificate_keepers.error());
  Extensions extensions{std::move(*certificate_keepers)};
  const bool serves_tls = !access.certificate_path.empty();
  const auto tracer = std::make_shared<spans::Tracer>();
  const struct {
    bool is_on;
    std::function<Opened()> open;
  } table[] = {
      {!access.cors_origins.empty(), [&] { return make_cors(access.cors_origins); }},
      // Before the filters that refuse, so that refusals are traced too.
      {wants_tracing(settings.otel),
       [&] { return open_tracing(settings.otel, host, serves_tls, tracer); }},
      {!settings.sentry.dsn.empty(), [&] { return open_sentry(settings.sentry, tracer); }},
      {has_keys,
       [&] { return open_client_keys(access, host, settings.proxy.engine_key, keys, rates); }},
      {!settings.proxy.request_log.empty(),
       [&] { return open_request_log(settings.proxy.request_log); }},
      {has_keys || settings.console.enabled, [&] { return open_console(settings.console, host); }},
      {!settings.replicas.state_url.empty(),
       [&] { return open_shared_state(settings.replicas, host, rates); }},
      {settings.batches.enabled,
       [&] { return open_batch_api(settings.batches, host, settings.proxy.engine_key, find_key); }},
      {settings.gates.pii_detection(), [&] { return open_pii_filter(settings.pii, host); }},
      // Before the cache, since a callback may be what authenticates.
      {!settings.callbacks.target.empty() || can_reload,
       [&] {
         auto callbacks = std::make_unique<Callbacks>(settings.callbacks, settings.logging, host);
         extensions.on_reload.emplace_back([own = callbacks.get()](const Settings& next) {
           own->retarget(next.callbacks.target);
         });
         return callbacks;
       }},
      {settings.gates.semantic_cache(),
       [&] { return open_semantic_cache(settings.semantic_cache, host); }},
      {!settings.providers.config_path.empty(),
       [&] { return open_providers(settings.providers, host); }},
      {!settings.record_trace.empty(),
       [&] { return TraceRecorder::open(settings.record_trace).map(as_extension<TraceRecorder>); }},
      // Last, so that the other filters see one request and one reply.
      {settings.resume.enabled,
       [&] { return as_extension(std::make_unique<Resumer>(settings.resume, host.dispatcher)); }},
  };
  for (const auto& [is_on, open] : table) {
    if (!is_on) continue;
    Opened opened = open();
    if (!opened) return fail(opened.error());
    extensions.all.push_back(std::move(*opened));
  }
  return extensions;
}

}  // namespace warmroute
