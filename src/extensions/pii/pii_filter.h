#pragma once

#include <memory>

#include "extensions/pii/settings.h"
#include "server/extension.h"

namespace warmroute {

// Refuses requests that hold personal data.
Result<std::unique_ptr<Extension>> open_pii_filter(const PiiSettings& settings,
                                                   const ExtensionHost& host);

}  // namespace warmroute
