#pragma once

#include "lib/base/text.h"
#include "placement/settings.h"

namespace warmroute::console {

inline constexpr size_t kMaxIdBytes = 256;  // as in a RequestRecord

// An operator may have made the request's id its session id. It can then be searched for, but is
// never shown.
inline bool shows_request_ids(const PolicySettings& settings) {
  return !equals_ignoring_case(settings.session_key, "x-request-id");
}

}  // namespace warmroute::console
