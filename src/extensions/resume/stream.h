#pragma once

#include <array>
#include <atomic>

#include "extensions/resume/obstacle.h"
#include "extensions/resume/settings.h"
#include "lib/telemetry/metrics.h"
#include "proxy/filter.h"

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
Task<> serve_stream(Ledger& ledger, Call& call, const Filter::Rest& rest);

}  // namespace warmroute::resume
