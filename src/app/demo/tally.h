#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "lib/base/clock.h"

namespace warmroute::demo {

// Finished requests, as their clients saw them.
struct Served {
  uint64_t requests = 0;
  uint64_t prompt_tokens = 0;
  uint64_t cached_tokens = 0;
  Duration first_token_wait{};  // summed

  Served& operator+=(const Served& other);
};

struct Tally {
  std::string policy;
  TimePoint since = Clock::now();
  std::map<std::string, Served> by_engine;  // by X-Warmroute-Engine
  uint64_t failed = 0;
  std::string last_failure;

  Served total() const;
};

// A table, under 80 columns wide: where `routed` sent its requests, and how `baseline` compares.
std::string summary(const Tally& routed, const Tally& baseline, TimePoint now);

}  // namespace warmroute::demo
