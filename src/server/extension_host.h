#pragma once

#include <functional>
#include <memory>

#include "lib/async/worker_pool.h"
#include "lib/http/server_limits.h"
#include "proxy/loop_context.h"

namespace warmroute {

class Dispatcher;
class Fleet;
class KvFeeds;
class Placer;
class Routing;
class Tokenizers;

// The parts of the router that an extension may use. They, and this, outlive it.
struct ExtensionHost {
  http::Client& control_client;  // for the control loop only
  WorkerPool& workers;
  Fleet& fleet;
  Routing& routing;
  Placer& placer;
  Dispatcher& dispatcher;
  Tokenizers& tokenizers;
  KvFeeds& kv_feeds;
  const http::ServerLimits limits;
  // For a loop that is to run calls. Call it on that loop.
  std::function<std::unique_ptr<LoopContext>()> make_loop_context;
};

}  // namespace warmroute
