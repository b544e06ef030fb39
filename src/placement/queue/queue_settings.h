#pragma once

#include <cstddef>

#include "lib/base/clock.h"

namespace warmroute {

// The bounds on the requests that wait at the router for one pool.
struct QueueSettings {
  size_t max_requests = 4096;  // 0 means that no request is held
  size_t max_bytes = size_t{512} << 20;
  Duration max_wait = std::chrono::seconds(120);
  size_t front_size = 6;       // how many waiters a review offers to the policy
  Duration wait_for_engine{};  // how long a request waits for a model that has no engine

  bool operator==(const QueueSettings&) const = default;
};

}  // namespace warmroute
