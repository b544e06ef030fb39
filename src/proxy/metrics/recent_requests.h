#pragma once

#include <array>
#include <cstdint>

#include "lib/base/clock.h"

namespace warmroute {

// Sums over a sliding window, in fixed memory. The window moves in twentieths of its length.
class RecentRequests {
 public:
  struct Mean {
    double sum = 0;
    uint64_t count = 0;

    void add(double total, uint64_t samples = 1) {
      sum += total;
      count += samples;
    }
    // -1 without samples, as the Python router's gauges have it.
    double value() const { return count == 0 ? -1 : sum / static_cast<double>(count); }
  };

  struct Sums {
    uint64_t dispatches = 0;
    Mean first_byte_s;
    Mean latency_s;
    Mean decoding_s;
    Mean token_gap_s;
  };

  explicit RecentRequests(Duration window)
      : slice_length_(std::max<Duration>(window / kSlices, Duration(1))) {}

  // The sums to add to at this time.
  Sums& at(TimePoint now);
  Sums total(TimePoint now) const;

 private:
  static constexpr int64_t kSlices = 20;
  struct Slice {
    int64_t number = -1;
    Sums sums;
  };

  Duration slice_length_;
  std::array<Slice, kSlices> slices_;
};

}  // namespace warmroute
