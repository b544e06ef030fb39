#pragma once

#include "fleet/engine.h"
#include "lib/async/wakeup.h"

namespace warmroute {

// The dispatcher's hold on an attempt under way, by which it can take it from a frozen engine.
struct OpenAttempt {
  // An engine that was called frozen gets this long to show that it works again.
  static constexpr Duration kTimeOnFrozenEngine = std::chrono::seconds(3);

  OpenAttempt(Cancellation& parent, const Engine* server)
      : cancellation(&parent),
        engine(server),
        stays_until(server != nullptr && server->health.is_frozen()
                        ? Clock::now() + kTimeOnFrozenEngine
                        : TimePoint()) {}

  bool is_stuck(TimePoint now) const {
    return engine != nullptr && engine->health.is_frozen() && now >= stays_until;
  }

  Cancellation cancellation;
  const Engine* engine;  // null once the attempt cannot be moved
  TimePoint stays_until;
  OpenAttempt* prefill = nullptr;  // the leg that runs beside it
};

}  // namespace warmroute
