#include "extensions/console/trouble.h"

#include <fmt/core.h>

#include <algorithm>

#include "lib/base/string_map.h"

namespace warmroute::console {
namespace {

constexpr double kFailedShare = 0.02;
constexpr double kRefusedShare = 0.25;
constexpr double kMeanQueueSeconds = 1;
constexpr double kManyWaiting = 10;
// An engine is slow if it is both this many times and this much slower than its peers.
constexpr double kSlowOverPeers = 3;
constexpr double kLeastSlowerSeconds = 0.25;
// One long prompt is no sign of a slow engine.
constexpr uint32_t kLeastTimed = 3;

Troubles error_troubles(const Endings& lately, std::string_view refused) {
  Troubles troubles;
  auto note = [&](uint32_t count, double least_share, std::string_view verb) {
    if (count == 0 || count < least_share * lately.count) return;
    troubles.push_back(fmt::format("{} of the last {} {}", count, lately.count, verb));
  };
  note(lately.failed, kFailedShare, "failed");
  note(lately.refused, kRefusedShare, refused);
  return troubles;
}

}  // namespace

Troubles troubles_of(const Endings& lately) {
  Troubles troubles = error_troubles(lately, "refused");
  if (lately.count > 0 && lately.queued_s >= kMeanQueueSeconds * lately.count) {
    troubles.push_back(fmt::format("queued for {:.1f} s", lately.queued_s / lately.count));
  }
  return troubles;
}

std::vector<Troubles> troubles_of(std::span<const EngineSigns> engines) {
  StringMap<std::vector<double>> medians_s;
  for (const EngineSigns& engine : engines) {
    if (const auto median_s = engine.lately.first_token_s(0.5))
      medians_s[engine.peers].push_back(*median_s);
  }
  for (auto& [peers, seconds] : medians_s) std::ranges::sort(seconds);

  std::vector<Troubles> all;
  all.reserve(engines.size());
  for (const EngineSigns& engine : engines) {
    Troubles& troubles = all.emplace_back(error_troubles(engine.lately, "found it busy"));
    if (engine.waiting >= kManyWaiting)
      troubles.push_back(fmt::format("{:.0f} waiting", engine.waiting));
    if (engine.lately.timed < kLeastTimed) continue;
    const std::vector<double>& of_peers = medians_s[engine.peers];
    const double usual_s = of_peers[(of_peers.size() - 1) / 2];
    const double own_s = *engine.lately.first_token_s(0.5);
    if (own_s >= kSlowOverPeers * usual_s && own_s >= usual_s + kLeastSlowerSeconds) {
      troubles.push_back(fmt::format("{:.1f} s slower than its peers", own_s - usual_s));
    }
  }
  return all;
}

}  // namespace warmroute::console
