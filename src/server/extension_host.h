#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "lib/async/worker_pool.h"
#include "lib/http/server_limits.h"
#include "proxy/loop_context.h"
#include "server/outside_model.h"

namespace warmroute {

class Fleet;
class Forwarder;
class KvFeeds;
class Placer;
class Tokenizers;

// The parts of the router that an extension may use. They, and this, outlive it.
struct ExtensionHost {
  http::Client& control_client;  // for the control loop only
  WorkerPool& workers;
  Fleet& fleet;
  Traffic& traffic;
  Placer& placer;
  Forwarder& forwarder;
  Tokenizers& tokenizers;
  KvFeeds& kv_feeds;
  const http::ServerLimits limits;
  // For a loop that is to run calls. Call it on that loop.
  std::function<std::unique_ptr<LoopContext>()> make_loop_context;
  // Any thread, once `prepare` has ended for every extension.
  std::function<std::vector<OutsideModel>()> outside_models;
};

}  // namespace warmroute
