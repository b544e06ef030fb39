#pragma once

#include <array>
#include <atomic>

#include "extensions/resume/obstacle.h"
#include "extensions/resume/settings.h"
#include "lib/telemetry/metrics.h"
#include "proxy/dispatcher.h"

namespace warmroute::resume {

// What the streams of all loops share.
struct Ledger {
  const ResumeSettings settings;
  Dispatcher& dispatcher;
  std::atomic<size_t> kept_bytes = 0;
  Counter attempts;
  Counter resumed;
  std::array<Counter, kObstacleTexts.size()> lost;
};

// Answers a streamed chat or completion, dispatching it again from where it stopped each time
// that it breaks off.
Task<Outcome> serve_stream(Ledger& ledger, const Call& call, Request request,
                           http::ReplyWriter& client);

}  // namespace warmroute::resume
