#pragma once

#include "lib/base/clock.h"

namespace warmroute {

// The service that an operator wants requests to get. A part that is zero has not been set.
struct LatencyGoal {
  Duration first_token{};
  Duration per_token{};  // the mean over an answer, after its first token

  LatencyGoal or_else(const LatencyGoal& other) const {
    return {first_token > Duration() ? first_token : other.first_token,
            per_token > Duration() ? per_token : other.per_token};
  }
  bool operator==(const LatencyGoal&) const = default;
};

inline constexpr LatencyGoal kUsualGoal{std::chrono::seconds(2), std::chrono::milliseconds(50)};

}  // namespace warmroute
