#pragma once

#include <memory>

#include "extensions/batches/settings.h"
#include "server/extension.h"

namespace warmroute {

// OpenAI's files and batches. `find_key` is empty unless clients need keys.
Result<std::unique_ptr<Extension>> open_batch_api(const BatchSettings& settings,
                                                  const ExtensionHost& host,
                                                  const std::string& engine_key,
                                                  KeyFinder find_key);

}  // namespace warmroute
