#pragma once

#include <memory>
#include <string>

#include "extensions/access/key_rates.h"
#include "server/extension.h"

namespace warmroute {

// Asks clients for a key from the file, and holds each to its models and rates.
Result<std::unique_ptr<Extension>> open_client_keys(const std::string& path,
                                                    std::shared_ptr<KeyRates> rates);

}  // namespace warmroute
