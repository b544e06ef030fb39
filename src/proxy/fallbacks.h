#pragma once

#include <optional>
#include <vector>

#include "proxy/call.h"
#include "proxy/relay.h"

namespace warmroute {

// How the attempts at one target ended.
struct TargetResult {
  Outcome outcome;                // of the last attempt, if there was one
  std::optional<ApiError> error;  // the router's own reply, if the client should get no server's
  bool gave_way = false;          // it could have waited longer, had there been no other target
};

// Says which target of its route a call turns to when one cannot serve it. It does no I/O.
class Fallbacks {
 public:
  Fallbacks(const Call& call, bool keeps_model)
      : first_(*call.target), route_(*call.route), keeps_model_(keeps_model) {}

  // Whether another target would follow the present one.
  bool has_next() const;
  // Null if the call is to end with `result` and `held`. If no target is left, these become the
  // first target's, since that is the one which was meant to serve.
  const RouteTarget* after(TargetResult& result, std::optional<HeldReply>& held,
                           bool has_side_effects);
  // The target whose result the call ends with.
  const RouteTarget& present() const { return *present_; }

 private:
  bool allows(const RouteTarget& target) const {
    return !keeps_model_ || (target.model == first_.model && target.provider == first_.provider);
  }

  const RouteTarget& first_;
  const RoutePlan& route_;
  const bool keeps_model_;
  const RouteTarget* present_ = &first_;
  std::vector<const RouteTarget*> alternatives_;  // found at the first failure
  size_t tried_ = 0;                              // of those
  const RouteTarget* left_waiting_ = nullptr;     // the first that gave way
  bool is_last_try_ = false;
  std::optional<std::pair<TargetResult, std::optional<HeldReply>>> first_failure_;
};

}  // namespace warmroute
