#include "extensions/tracing/sentry/sentry.h"

#include <unistd.h>

#include <climits>

#include "extensions/tracing/sentry/envelopes.h"
#include "extensions/tracing/sentry/repeats.h"
#include "extensions/tracing/sentry/sender.h"
#include "extensions/tracing/sentry/trace_header.h"
#include "lib/base/environment.h"
#include "lib/base/version.h"
#include "lib/http/curl/client.h"
#include "lib/telemetry/error_watch.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace sentry {
namespace {

Result<Dsn> dsn_in(const SentrySettings& settings) {
  Result<Dsn> dsn = Dsn::parse(settings.dsn);
  if (!dsn) return fail("--sentry-dsn cannot be used: " + dsn.error());
  if (const Result<> usable = curl::check_usable(dsn->envelope_url); !usable) {
    return fail("Sentry cannot be called: " + usable.error());
  }
  return dsn;
}

Reporter describe_router(const Dsn& dsn, double sample_rate) {
  char host_name[HOST_NAME_MAX + 1]{};
  gethostname(host_name, HOST_NAME_MAX);
  return {dsn.public_key,
          environment_variable("SENTRY_RELEASE", fmt::format("warmroute@{}", version())),
          environment_variable("SENTRY_ENVIRONMENT", "production"), host_name, sample_rate};
}

class Reporting final : public Extension, spans::Sink {
 public:
  Reporting(const Dsn& dsn, double sample_rate, std::shared_ptr<spans::Tracer> tracer)
      : reporter_(describe_router(dsn, sample_rate)), tracer_(std::move(tracer)), sender_(dsn) {}

  void attach(Routes& /*routes*/, Proxy& proxy) override { tracer_->attach(*this, proxy); }
  Task<> run(Cancellation& stop) override { return sender_.run(stop); }
  void write_metrics(MetricsWriter& out) const override { sender_.write_metrics(out); }

 private:
  Lineage lineage_of(const spans::Trace& trace) const {
    // Sample by the span's id, because a client may have chosen the trace's id.
    const bool drawn = trace.request.id.fraction() < reporter_.sample_rate;
    if (auto given = TraceHeader::parse(trace.call.head.find("sentry-trace").value_or(""))) {
      return {given->trace_id, given->span_id, given->sampled.value_or(drawn)};
    }
    return {trace.id, std::nullopt, drawn};
  }

  void propagate(const spans::Trace& trace, http::Headers& headers) const override {
    if (!trace.call.head.find("sentry-trace") || !headers.find("sentry-trace")) return;
    // With no transactions there is no span here to be the engine's parent.
    if (reporter_.sample_rate == 0) return;
    const Lineage lineage = lineage_of(trace);
    const TraceHeader header{lineage.trace_id, trace.attempts.back().id, lineage.sampled};
    headers.remove("sentry-trace").add("sentry-trace", header.text());
  }

  void report(const spans::Trace& trace) override {
    const Lineage lineage = lineage_of(trace);
    if (const std::string failure = failure_of(trace); !failure.empty()) {
      report_error(failure, [&] { return failure_envelope(reporter_, trace, lineage); });
    }
    if (!lineage.sampled || reporter_.sample_rate == 0) return;
    sender_.add(Category::transaction,
                [&] { return transaction_envelope(reporter_, trace, lineage); });
  }

  void report_error(const std::string& kind, const std::function<std::string()>& make_envelope) {
    if (repeats_.admit(kind, Clock::now())) {
      sender_.add(Category::error, make_envelope);
    } else {
      sender_.count_repeated_error();
    }
  }

  const Reporter reporter_;
  const std::shared_ptr<spans::Tracer> tracer_;
  Repeats repeats_;
  Sender sender_;
  const log::ErrorWatch watch_{[this](std::string_view pattern, const std::source_location& where) {
    report_error(fmt::format("{}:{}", where.file_name(), where.line()),
                 [&] { return logged_error_envelope(reporter_, pattern, where); });
  }};
};

}  // namespace
}  // namespace sentry

Result<> check_sentry(const SentrySettings& settings) {
  if (settings.dsn.empty()) return {};
  return sentry::dsn_in(settings).map([](const auto&) {});
}

Result<std::unique_ptr<Extension>> open_sentry(const SentrySettings& settings,
                                               std::shared_ptr<spans::Tracer> tracer) {
  const Result<sentry::Dsn> dsn = sentry::dsn_in(settings);
  if (!dsn) return fail(dsn.error());
  log::info("Sending errors and {:g}% of requests to Sentry at {}",
            100 * settings.traces_sample_rate, dsn->origin);
  if (settings.profile_sample_rate > 0) {
    log::info("--sentry-profile-session-sample-rate has no effect: the router has no profiler");
  }
  return std::make_unique<sentry::Reporting>(*dsn, settings.traces_sample_rate, std::move(tracer));
}

}  // namespace warmroute
