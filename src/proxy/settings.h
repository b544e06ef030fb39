#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engines/settings.h"
#include "lib/base/clock.h"
#include "proxy/route_plan.h"

namespace warmroute {

struct KeepAliveSettings {
  Duration interval = std::chrono::seconds(15);  // zero: no comments are sent
  bool in_queue = false;
};

// A timeout of zero means no limit.
struct ProxySettings {
  std::optional<uint32_t> failover_attempts;
  KeepAliveSettings keep_alive;
  Duration connect_timeout = std::chrono::seconds(5);
  // Off, because a long answer that is not streamed is silent until it is complete.
  Duration reply_timeout{};
  Duration stream_silence_timeout = std::chrono::seconds(600);
  Duration request_stats_window = std::chrono::seconds(60);
  RouteSettings routes;
  std::string tenant_header;  // names the tenant of a request without a key
  std::string request_log;
  KvConnector connector = KvConnector::nixl;

  // Sent in place of the client's key, when clients need keys.
  std::string engine_key;
  // Sent with a split request whose client sent no key, where the engines share a cache.
  std::string split_request_key;
};

}  // namespace warmroute
