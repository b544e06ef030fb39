#include "app/memory_watch.h"

#include <algorithm>

#include "lib/base/heap.h"
#include "lib/base/once_a_minute.h"
#include "lib/base/resources.h"
#include "lib/telemetry/log.h"
#include "lib/telemetry/metrics.h"

namespace warmroute {
namespace {

struct Step {
  double from;  // as a share of the limit
  std::string_view text;
};

constexpr Step kSteps[] = {
    {0.70, "its cache of earlier turns shrinks"},
    {0.80, "long prompts are placed without their tokens"},
    {0.88, "large bodies, and the models and tenants that hold most, are refused"}};
// A step is taken back only this far below its start, or the router would swing.
constexpr double kRelief = 0.08;
constexpr Duration kWatchInterval = std::chrono::milliseconds(100);

size_t steps_at(double share) {
  return std::ranges::count_if(kSteps, [&](const Step& step) { return share >= step.from; });
}

}  // namespace

Task<> MemoryWatch::run(Cancellation& stop) {
  OnceAMinute warning;
  while (limit_ > 0 && co_await sleep_for(kWatchInterval, &stop)) {
    const size_t resident = resident_bytes();
    const double share = static_cast<double>(resident) / static_cast<double>(limit_);
    const size_t before = pressure_;
    const size_t pressure = std::clamp(before, steps_at(share), steps_at(share + kRelief));
    if (pressure == 0 && before == 0) continue;
    if (pressure > before && warning.is_due(Clock::now())) {
      log::warning("The router uses {} of its {} MiB (--memory-limit), so {}", resident >> 20,
                   limit_ >> 20, kSteps[pressure - 1].text);
    }
    pressure_ = pressure;
    tokenizers_.set_tight(pressure >= 2);
    bodies_.set_tight(pressure >= 3);
    co_await workers_.run([&] {
      tokenizers_.shrink_cache(pressure >= 1);
      return_free_memory();
      return true;
    });
  }
}

void MemoryWatch::write_metrics(MetricsWriter& out) const {
  out.gauge("warmroute_memory_limit_bytes", "The memory that the router stays within, or 0.")
      .sample({}, static_cast<double>(limit_));
  out.gauge("warmroute_memory_pressure", "The steps taken to stay within that, from 0 to 3.")
      .sample({}, static_cast<double>(pressure_));
  std::vector<MemoryUse> parts = tokenizers_.memory();
  parts.push_back({"bodies", bodies_.used(), bodies_.limit()});
  parts.push_back(index_.memory());
  out.gauge("warmroute_memory_used_bytes", "The memory that a part of the router holds.");
  for (const MemoryUse& part : parts)
    out.sample({{"part", part.name}}, static_cast<double>(part.used));
  out.gauge("warmroute_memory_allowed_bytes", "The most that it may hold.");
  for (const MemoryUse& part : parts)
    out.sample({{"part", part.name}}, static_cast<double>(part.limit));
}

}  // namespace warmroute
