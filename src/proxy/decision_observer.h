#pragma once

#include "placement/decision_trace.h"
#include "proxy/call.h"

namespace warmroute {

// How one attempt was placed, or would be.
struct ObservedDecision {
  std::string_view policy;
  size_t attempt = 1;
  DecisionTrace trace;  // it has no rows if no policy was asked
  DecisionResult result;
};

// Is shown how requests were placed. Any loop.
class DecisionObserver {
 public:
  virtual ~DecisionObserver() = default;

  // Asked of every placement, so a no must be cheap.
  virtual bool wants_decision(TimePoint received_at) = 0;
  virtual void on_decision(const Call& call, const ObservedDecision& decision) = 0;
};

}  // namespace warmroute
