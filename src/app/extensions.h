#pragma once

#include <memory>
#include <vector>

#include "api/extension.h"
#include "config/settings.h"
#include "http/server_commons.h"

namespace warmroute {

// The parts of the router that extensions build on. They outlive the extensions.
struct ExtensionHost {
  http::ServerCommons& commons;
  http::Client& control_client;
  WorkerPool& workers;
  Traffic& traffic;
  // For an extension that runs calls on a loop of its own. Call it on that loop.
  std::function<std::unique_ptr<LoopContext>()> make_loop_context;
};

using Extensions = std::vector<std::unique_ptr<Extension>>;

// Those that the settings switch on, in the order in which a request meets them. Blocks.
Result<Extensions> open_extensions(const Settings& settings, const ExtensionHost& host);

}  // namespace warmroute
