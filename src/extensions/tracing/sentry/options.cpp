#include "extensions/tracing/sentry/settings.h"

namespace warmroute {

void add_sentry_options(flags::Table& table, SentrySettings& settings) {
  table.section("Sentry");
  table
      .add("sentry-dsn", flags::text(settings.dsn, "DSN"),
           "Send errors and a sample of requests to this Sentry project, without prompts or keys.")
      .environment("SENTRY_DSN");
  table.add("sentry-traces-sample-rate", flags::real(settings.traces_sample_rate, 0, 1),
            "The share of requests that are sent as transactions.");
  table.add("sentry-profile-session-sample-rate", flags::real(settings.profile_sample_rate, 0, 1),
            "Has no effect, since the router has no profiler.");
}

}  // namespace warmroute
