#pragma once

#include <memory>

#include "extensions/tracing/sentry/settings.h"
#include "extensions/tracing/spans/tracer.h"
#include "server/extension.h"

namespace warmroute {

// Reads the settings as `open_sentry` would. Calls nobody.
Result<> check_sentry(const SentrySettings& settings);

// Sends errors and a sample of requests to Sentry.
Result<std::unique_ptr<Extension>> open_sentry(const SentrySettings& settings,
                                               std::shared_ptr<spans::Tracer> tracer);

}  // namespace warmroute
