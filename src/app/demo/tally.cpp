#include "app/demo/tally.h"

#include <fmt/core.h>

#include <algorithm>

namespace warmroute::demo {
namespace {

constexpr size_t kBarWidth = 20;
constexpr size_t kShownIdLength = 8;
constexpr size_t kShownFailureLength = 48;

std::string row(std::string_view label, const Served& served) {
  if (served.requests == 0) return fmt::format("  {:<24}{:>9}\n", label, 0);
  const double hit_rate = static_cast<double>(served.cached_tokens) /
                          static_cast<double>(std::max<uint64_t>(served.prompt_tokens, 1));
  std::string bar;
  for (size_t cell = 0; cell < kBarWidth; ++cell) {
    bar += static_cast<double>(cell) + 0.5 < hit_rate * kBarWidth ? "█" : "░";
  }
  const double wait_ms =
      1000 * to_seconds(served.first_token_wait) / static_cast<double>(served.requests);
  return fmt::format("  {:<24}{:>9}   {} {:>3.0f}%{:>11.0f} ms\n", label, served.requests, bar,
                     100 * hit_rate, wait_ms);
}

std::string failures(const Tally& tally) {
  if (tally.failed == 0) return "";
  return fmt::format("  {} failed, the last with: {}\n", tally.failed,
                     tally.last_failure.substr(0, kShownFailureLength));
}

}  // namespace

Served& Served::operator+=(const Served& other) {
  requests += other.requests;
  prompt_tokens += other.prompt_tokens;
  cached_tokens += other.cached_tokens;
  first_token_wait += other.first_token_wait;
  return *this;
}

Served Tally::total() const {
  Served sum;
  for (const auto& [id, served] : by_engine) sum += served;
  return sum;
}

std::string summary(const Tally& routed, const Tally& baseline, TimePoint now) {
  std::string text = fmt::format("  {:<24}{:>9}   {:<25}{:>14}\n",
                                 fmt::format("After {:.0f} s", to_seconds(now - routed.since)),
                                 "Requests", "Prompt found in cache", "First token");
  for (const auto& [id, served] : routed.by_engine) {
    text += row("engine " + id.substr(0, kShownIdLength), served);
  }
  text += "\n" + row("all, by " + routed.policy, routed.total()) + failures(routed);
  return text + row("twin, by " + baseline.policy, baseline.total()) + failures(baseline);
}

}  // namespace warmroute::demo
