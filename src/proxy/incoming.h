#pragma once

#include <memory>
#include <string_view>

#include "lib/http/exchange.h"
#include "proxy/client_key.h"
#include "proxy/gateway.h"
#include "proxy/loop_context.h"

namespace warmroute {

// A client's request that has found its route, and whose body has not been read.
struct Incoming {
  http::Exchange& exchange;
  LoopContext& loop;
  Gateway* gateway = nullptr;            // as in Call
  std::string_view parameter;            // what stood for {} in the route's path, not decoded
  std::shared_ptr<const ClientKey> key;  // null unless keys are on
};

}  // namespace warmroute
