#pragma once

#include <array>
#include <atomic>

#include "proxy/screen.h"
#include "resume/obstacle.h"
#include "resume/settings.h"
#include "telemetry/metrics.h"

namespace warmroute::resume {

// What the streams of all loops share.
struct Ledger {
  const ResumeSettings settings;
  std::atomic<size_t> kept_bytes = 0;
  Counter attempts;
  Counter resumed;
  std::array<Counter, kObstacleTexts.size()> lost;
};

// Answers a streamed chat or completion, awaiting `rest` once for each engine that it takes.
Task<> serve_stream(Ledger& ledger, Call& call, const Screen::Rest& rest);

}  // namespace warmroute::resume
