#pragma once

#include <string>
#include <vector>

#include "proxy/request_record.h"

namespace warmroute::console {

inline AttemptSummary attempt_at(std::string server, Verdict verdict = Verdict::success,
                                 Duration first_output = std::chrono::milliseconds(50)) {
  return {.server = std::move(server),
          .first_output = first_output,
          .ended = 2 * first_output,
          .verdict = verdict};
}

// The record has views of the arguments.
inline RequestRecord record_of(std::string_view id, int status = 200,
                               std::span<const AttemptSummary> attempts = {}) {
  return {.id = id,
          .path = "/v1/completions",
          .route = "prod",
          .model = "m",
          .target = "m@new",
          .route_is_known = true,
          .engine = attempts.empty() ? std::string_view() : attempts.back().server,
          .status = status,
          .attempts = attempts};
}

}  // namespace warmroute::console
