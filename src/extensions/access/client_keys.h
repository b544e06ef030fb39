#pragma once

#include <memory>
#include <string>

#include "extensions/access/key_rates.h"
#include "extensions/access/key_ring.h"
#include "extensions/access/settings.h"
#include "server/extension.h"

namespace warmroute {

using SharedKeyRing = std::shared_ptr<Published<KeyRing>>;

// Asks clients for a key from the file, and holds each to its models and rates. It keeps `ring`
// up to date.
Result<std::unique_ptr<Extension>> open_client_keys(const AccessSettings& settings,
                                                    const ExtensionHost& host,
                                                    const std::string& engine_key,
                                                    SharedKeyRing ring,
                                                    std::shared_ptr<KeyRates> rates);

// Only reads the file.
Result<> check_client_keys(const std::string& path);

}  // namespace warmroute
