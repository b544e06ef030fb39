#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "lib/base/clock.h"
#include "lib/base/text.h"

namespace warmroute {

// A wait in seconds that a server asks for, as in Retry-After, cut to `longest`.
inline std::optional<Duration> parse_delay(std::optional<std::string_view> seconds,
                                           Duration longest) {
  const std::optional<double> delay_s = parse_real(seconds.value_or(""));
  if (!delay_s || *delay_s < 0) return std::nullopt;
  return from_seconds(std::min(*delay_s, to_seconds(longest)));
}

}  // namespace warmroute
