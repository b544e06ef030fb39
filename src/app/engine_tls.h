#pragma once

#include <memory>

#include "app/config/settings.h"
#include "lib/net/tls.h"

namespace warmroute {

using SharedTls = std::shared_ptr<const http::TlsContext>;

// What https:// engines are verified against. Null for the system's roots. Blocks.
Result<SharedTls> engine_tls(const Settings& settings);

}  // namespace warmroute
