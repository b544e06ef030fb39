#include "extensions/console/window.h"

#include <algorithm>
#include <bit>

namespace warmroute::console {
namespace {

// A positive float's exponent and first two bits of mantissa are its bin.
constexpr int kDroppedBits = 21;
constexpr uint32_t kFirstBin = std::bit_cast<uint32_t>(1.0F / 1024) >> kDroppedBits;

size_t bin_of(Duration duration) {
  const auto seconds = static_cast<float>(to_seconds(std::max(duration, Duration())));
  const uint32_t bin = std::bit_cast<uint32_t>(seconds) >> kDroppedBits;
  return std::clamp<size_t>(bin, kFirstBin, kFirstBin + Endings::kBins - 1) - kFirstBin;
}

double bin_start_s(size_t bin) {
  return bin == 0 ? 0
                  : std::bit_cast<float>(static_cast<uint32_t>(kFirstBin + bin) << kDroppedBits);
}

}  // namespace

void Endings::add(Ending ending, std::optional<Duration> first_token, Duration queued) {
  ++count;
  failed += ending == Ending::failed ? 1 : 0;
  refused += ending == Ending::refused ? 1 : 0;
  queued_s += to_seconds(queued);
  // An error comes quickly, and would make a sick engine look fast.
  if (!first_token || went_wrong(ending)) return;
  ++timed;
  ++first_token_bins[bin_of(*first_token)];
}

Endings& Endings::operator+=(const Endings& other) {
  if (other.count == 0) return *this;
  count += other.count;
  failed += other.failed;
  refused += other.refused;
  timed += other.timed;
  queued_s += other.queued_s;
  for (size_t bin = 0; bin < kBins; ++bin) first_token_bins[bin] += other.first_token_bins[bin];
  return *this;
}

std::optional<double> Endings::first_token_s(double share) const {
  double left = share * timed;
  for (size_t bin = 0; bin < kBins && timed > 0; ++bin) {
    const double in_bin = first_token_bins[bin];
    if (in_bin > 0 && left <= in_bin) {
      return bin_start_s(bin) + (bin_start_s(bin + 1) - bin_start_s(bin)) * left / in_bin;
    }
    left -= in_bin;
  }
  return std::nullopt;
}

Endings& Window::at(TimePoint now) {
  const int64_t index = index_of(now);
  if (index > newest_) {
    usual_first_token_s_ = sum(now).first_token_s(0.5).value_or(0);
    for (int64_t old = std::max(newest_, index - kSlices) + 1; old <= index; ++old) {
      slices_[old % kSlices] = {};
    }
    newest_ = index;
  }
  return slices_[newest_ % kSlices];
}

Endings Window::sum(TimePoint now, uint32_t enough) const {
  Endings total;
  const int64_t present = std::max(index_of(now), newest_);
  for (int64_t index = newest_; index > present - kSlices; --index) {
    if (index < present - 1 && total.count >= enough) break;
    total += slices_[index % kSlices];
  }
  return total;
}

}  // namespace warmroute::console
