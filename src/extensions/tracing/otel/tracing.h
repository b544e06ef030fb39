#pragma once

#include <memory>
#include <string>
#include <vector>

#include "extensions/tracing/otel/settings.h"
#include "extensions/tracing/spans/tracer.h"
#include "server/extension.h"

namespace warmroute {

// Whether a flag or a variable names a collector.
bool wants_tracing(const OtelSettings& settings);

// Reads the settings as `open_tracing` would, and gives its warnings. Calls nobody.
Result<std::vector<std::string>> check_tracing(const OtelSettings& settings);

// Sends a trace of each request to an OpenTelemetry collector.
Result<std::unique_ptr<Extension>> open_tracing(const OtelSettings& settings,
                                                const ExtensionHost& host, bool serves_tls,
                                                std::shared_ptr<spans::Tracer> tracer);

}  // namespace warmroute
