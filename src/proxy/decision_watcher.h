#pragma once

#include "placement/decision_trace.h"
#include "proxy/call.h"

namespace warmroute {

// Is shown how requests were placed. Any loop.
class DecisionWatcher {
 public:
  virtual ~DecisionWatcher() = default;

  // Asked of every placement, so a no must be cheap.
  virtual bool wants_decision(TimePoint received_at) = 0;
  // The decision trace has no rows if no policy was asked.
  virtual void on_decision(const Call& call, const DecisionTrace& trace,
                           const DecisionResult& result) = 0;
};

}  // namespace warmroute
