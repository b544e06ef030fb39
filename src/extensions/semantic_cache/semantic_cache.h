#pragma once

#include <memory>

#include "extensions/semantic_cache/settings.h"
#include "server/extension.h"

namespace warmroute {

// Answers a chat with the reply to an earlier one that means the same.
Result<std::unique_ptr<Extension>> open_semantic_cache(const SemanticCacheSettings& settings,
                                                       const ExtensionHost& host);

}  // namespace warmroute
