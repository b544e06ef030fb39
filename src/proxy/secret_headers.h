#pragma once

#include <algorithm>
#include <string_view>

#include "lib/base/text.h"

namespace warmroute {

// Whether a header of this name proves who asks: to the router, an engine, a callback or a gateway.
constexpr bool is_secret_header(std::string_view name) {
  constexpr std::string_view kNames[] = {"authorization", "cookie",       "set-cookie",
                                         "api-key",       "x-api-key",    "auth-token",
                                         "x-auth-token",  "access-token", "x-access-token"};
  return std::ranges::any_of(
      kNames, [&](std::string_view secret) { return equals_ignoring_case(name, secret); });
}

}  // namespace warmroute
