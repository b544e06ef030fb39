#pragma once

#include <memory>
#include <vector>

#include "app/config/settings.h"
#include "lib/http/server_commons.h"
#include "server/extension.h"

namespace warmroute {

using Extensions = std::vector<std::unique_ptr<Extension>>;

// Those that the settings switch on, in the order in which a request meets them. Blocks.
Result<Extensions> open_extensions(const Settings& settings, const ExtensionHost& host,
                                   http::ServerCommons& commons);

// After a reload, on the control loop.
void reconfigure_extensions(const Extensions& extensions, const Settings& settings);

}  // namespace warmroute
