#include "extensions/access/rate_headers.h"

#include <fmt/format.h>

#include <array>

namespace warmroute {
namespace {

// As Go writes a duration, which is what OpenAI sends: 20ms, 1.5s, 6m0s, 1h2m3s.
std::string go_duration(Duration time) {
  const int64_t ms = ceil<std::chrono::milliseconds>(time).count();
  if (ms < 1000) return ms == 0 ? "0s" : std::to_string(ms) + "ms";
  if (ms < 60'000) return fmt::format("{}s", static_cast<double>(ms) / 1000);
  const int64_t s = (ms + 999) / 1000;
  return s < 3600 ? fmt::format("{}m{}s", s / 60, s % 60)
                  : fmt::format("{}h{}m{}s", s / 3600, s / 60 % 60, s % 60);
}

void add_allowance(http::Headers& headers, const std::array<std::string_view, 3>& names,
                   const KeyRates::Allowance& allowance) {
  if (allowance.limit == 0) return;
  headers.add(names[0], fmt::format_int(static_cast<int64_t>(allowance.limit)).c_str())
      .add(names[1], fmt::format_int(static_cast<int64_t>(allowance.remaining)).c_str())
      .add(names[2], go_duration(allowance.whole_in));
}

}  // namespace

void add_rate_headers(http::Headers& headers, const KeyRates::Admission& admission) {
  add_allowance(headers,
                {"x-ratelimit-limit-requests", "x-ratelimit-remaining-requests",
                 "x-ratelimit-reset-requests"},
                admission.requests);
  add_allowance(
      headers,
      {"x-ratelimit-limit-tokens", "x-ratelimit-remaining-tokens", "x-ratelimit-reset-tokens"},
      admission.tokens);
}

}  // namespace warmroute
