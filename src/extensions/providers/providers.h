#pragma once

#include <memory>

#include "extensions/providers/settings.h"
#include "server/extension.h"

namespace warmroute {

// Sends the requests for some models to services outside the fleet.
Result<std::unique_ptr<Extension>> open_providers(const ProviderSettings& settings,
                                                  const ExtensionHost& host);

}  // namespace warmroute
