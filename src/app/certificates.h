#pragma once

#include <memory>
#include <vector>

#include "app/config/settings.h"
#include "lib/net/tls.h"
#include "server/extension.h"

namespace warmroute {

// The certificates of the router's own ports. One that is empty means no TLS.
struct Certificates {
  // Fills them in, and gives what keeps them up to date. Blocks.
  Result<std::vector<std::unique_ptr<Extension>>> open(const Settings& settings);

  Published<http::TlsContext> http;
  Published<http::TlsContext> grpc;
};

}  // namespace warmroute
