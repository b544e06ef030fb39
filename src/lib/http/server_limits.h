#pragma once

#include <cstddef>
#include <cstdint>

#include "lib/base/clock.h"

namespace warmroute::http {

// A time of zero means no limit.
struct ServerLimits {
  size_t max_head_bytes = 64 << 10;
  size_t max_body_bytes = 128 << 20;
  size_t max_buffered_bytes = 512 << 20;
  size_t max_connections = 32768;
  size_t max_json_depth = 256;
  // Of HTTP/2 streams on one connection. A client that goes on resetting more is sent away.
  uint32_t max_resets_per_second = 1000;
  // Longer than the idle limit of the usual load balancers, so that they close first.
  Duration idle_timeout = std::chrono::seconds(620);
  Duration head_timeout = std::chrono::seconds(60);
  Duration body_timeout = std::chrono::seconds(300);
  Duration send_silence_timeout = std::chrono::seconds(300);
};

// How long the rest of a request is discarded after its reply, so that the client can read that.
inline constexpr Duration kLingerTime = std::chrono::seconds(2);

}  // namespace warmroute::http
