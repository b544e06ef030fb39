#pragma once

#include <memory>
#include <span>

#include "extensions/pii/analyzer.h"
#include "extensions/pii/settings.h"

namespace warmroute::pii {

// Asks a Presidio analyzer over its HTTP API.
Result<std::unique_ptr<Analyzer>> open_presidio_analyzer(const PiiSettings& settings,
                                                         std::span<const Type> types,
                                                         http::Client& control_client,
                                                         WorkerPool& workers);

}  // namespace warmroute::pii
