#pragma once

#include <cstddef>

#include "lib/base/clock.h"

namespace warmroute {

// The bounds on the requests that wait at the router for one model.
struct QueueSettings {
  size_t max_requests = 4096;  // 0 means that no request is held
  size_t max_bytes = size_t{512} << 20;
  Duration max_wait = std::chrono::seconds(120);

  bool operator==(const QueueSettings&) const = default;
};

}  // namespace warmroute
