#include "proxy/metrics/recent_requests.h"

namespace warmroute {

RecentRequests::Sums& RecentRequests::at(TimePoint now) {
  int64_t number = now.time_since_epoch() / slice_length_;
  Slice& slice = slices_[number % kSlices];
  if (slice.number < number) slice = {number, {}};
  return slice.sums;
}

RecentRequests::Sums RecentRequests::total(TimePoint now) const {
  const int64_t oldest = now.time_since_epoch() / slice_length_ - kSlices + 1;
  Sums total;
  for (const Slice& slice : slices_) {
    if (slice.number < oldest) continue;
    total.dispatches += slice.sums.dispatches;
    for (auto mean :
         {&Sums::first_byte_s, &Sums::latency_s, &Sums::decoding_s, &Sums::token_gap_s}) {
      (total.*mean).add((slice.sums.*mean).sum, (slice.sums.*mean).count);
    }
  }
  return total;
}

}  // namespace warmroute
