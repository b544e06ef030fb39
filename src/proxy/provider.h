#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "lib/base/clock.h"
#include "lib/base/url.h"
#include "lib/http/message.h"
#include "lib/net/tls.h"
#include "proxy/metrics/traffic.h"

namespace warmroute {

// A service outside the fleet that speaks OpenAI's API.
struct Provider {
  struct Model {
    std::string id;
    std::vector<std::string> aliases;
  };

  std::string name;
  std::string base_url;  // with no slash at the end
  Url origin;            // the same without its path
  std::string base_path;
  http::Headers headers;  // the key and the custom headers
  Duration timeout = std::chrono::seconds(30);
  int64_t max_retries = 3;
  std::vector<Model> models;

  // These are set before it joins the routing table.
  std::shared_ptr<const http::TlsContext> tls;
  std::shared_ptr<ServerTraffic> traffic;
  int64_t added_at_unix_s = 0;
};

}  // namespace warmroute
