#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "app/certificates.h"
#include "app/config/settings.h"
#include "server/extension.h"

namespace warmroute {

struct Extensions {
  std::vector<std::unique_ptr<Extension>> all;  // in the order in which a request meets them
  // To be called after a reload, on the control loop.
  std::vector<std::function<void(const Settings&)>> on_reload;
};

// Those that the settings switch on. Blocks.
Result<Extensions> open_extensions(const Settings& settings, const ExtensionHost& host,
                                   Certificates& certificates);

}  // namespace warmroute
