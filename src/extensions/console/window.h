#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "extensions/console/ending.h"

namespace warmroute::console {

// Requests or attempts that ended in some period.
struct Endings {
  // Four bins for each doubling of the time, from about 1 ms to 17 minutes.
  static constexpr size_t kBins = 80;

  uint32_t count = 0;
  uint32_t failed = 0;
  uint32_t refused = 0;
  uint32_t timed = 0;  // the sum of the bins
  double queued_s = 0;
  std::array<uint32_t, kBins> first_token_bins{};

  void add(Ending ending, std::optional<Duration> first_token, Duration queued);
  Endings& operator+=(const Endings& other);
  // The time to first token that `share` of them stayed under, to within its bin.
  std::optional<double> first_token_s(double share) const;
};

// The endings of about the last minute, in slices of ten seconds.
class Window {
 public:
  static constexpr Duration kSlice = std::chrono::seconds(10);
  static constexpr int64_t kSlices = 6;

  // The slice to add to.
  Endings& at(TimePoint now);
  // The median time to first token when the present slice began. It is 0 if there was none.
  double usual_first_token_s() const { return usual_first_token_s_; }
  bool is_empty(TimePoint now) const { return index_of(now) >= newest_ + kSlices; }

  // Adds up the present slice and the one before, then older ones until it has `enough` endings.
  Endings sum(TimePoint now, uint32_t enough = UINT32_MAX) const;

 private:
  static int64_t index_of(TimePoint now) { return now.time_since_epoch() / kSlice + kSlices; }

  int64_t newest_ = 0;
  double usual_first_token_s_ = 0;
  std::array<Endings, kSlices> slices_;
};

}  // namespace warmroute::console
