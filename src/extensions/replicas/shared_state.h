#pragma once

#include <memory>

#include "extensions/access/key_rates.h"
#include "extensions/replicas/settings.h"
#include "server/extension.h"

namespace warmroute {

// Shares load, the owners of responses and key rates with the other replicas. `rates` is null
// unless keys are on.
Result<std::unique_ptr<Extension>> open_shared_state(const ReplicaSettings& settings,
                                                     const ExtensionHost& host,
                                                     std::shared_ptr<KeyRates> rates);

}  // namespace warmroute
