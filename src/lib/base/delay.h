#pragma once

#include <algorithm>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

#include "lib/base/clock.h"
#include "lib/base/text.h"

namespace warmroute {

// In Unix seconds. RFC 9110 has recipients accept two obsolete forms beside the usual one.
inline std::optional<double> parse_http_date(std::string_view text) {
  const std::string terminated(text);
  for (const char* form : {"%a, %d %b %Y %T GMT", "%a, %d-%b-%y %T GMT", "%a %b %d %T %Y"}) {
    tm utc{};
    const char* end = strptime(terminated.c_str(), form, &utc);
    if (end != nullptr && *end == 0) return static_cast<double>(timegm(&utc));
  }
  return std::nullopt;
}

// A wait that a server asks for as in Retry-After, in seconds or as a date, cut to `longest`.
inline std::optional<Duration> parse_delay(std::optional<std::string_view> text, Duration longest) {
  if (!text) return std::nullopt;
  std::optional<double> delay_s = parse_real(*text);
  if (const auto date = delay_s ? std::nullopt : parse_http_date(*text)) {
    delay_s = std::max(*date - unix_seconds(), 0.0);
  }
  if (!delay_s || *delay_s < 0) return std::nullopt;
  return from_seconds(std::min(*delay_s, to_seconds(longest)));
}

}  // namespace warmroute
