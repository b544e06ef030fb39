#include "proxy/gateway.h"

#include <algorithm>

namespace warmroute {

std::string endpoint_of(const Engine& engine) {
  return join_host_port(engine.address.host, engine.address.port);
}

bool Gateway::allows(const Engine& engine) const {
  return !subset || std::ranges::binary_search(*subset, engine.address.host) ||
         std::ranges::binary_search(*subset, endpoint_of(engine));
}

}  // namespace warmroute
