#pragma once

#include <memory>

#include "extensions/console/settings.h"
#include "server/extension.h"

namespace warmroute {

// The console's page and data, and POST /explain.
Result<std::unique_ptr<Extension>> open_console(const ConsoleSettings& settings,
                                                const ExtensionHost& host);

}  // namespace warmroute
