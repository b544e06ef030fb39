#pragma once

#include <memory>

#include "extensions/providers/provider.h"
#include "lib/net/tls.h"
#include "proxy/call.h"

namespace warmroute {

struct ProviderLink {
  Provider provider;
  std::shared_ptr<const http::TlsContext> tls;
  std::shared_ptr<ServerTraffic> traffic;
};

// Any loop. Sends the call's request, under `call.model`, and relays the reply.
Task<> call_provider(Call& call, const ProviderLink& link);

}  // namespace warmroute
