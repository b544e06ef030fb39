#pragma once

#include <algorithm>

#include "lib/base/clock.h"

namespace warmroute {

// Discovery and the adapter routes both ask an engine for its models, and the answers can overtake
// each other. Only the answer to the latest question counts.
class LatestModels {
 public:
  // False if a later question has been answered already.
  bool accept(TimePoint asked_at) {
    latest_ = std::max(latest_, asked_at);
    return latest_ == asked_at;
  }

 private:
  TimePoint latest_ = TimePoint::min();
};

}  // namespace warmroute
