#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#include "placement/auto/tuning.h"

namespace warmroute::automatic {

// What to expect of an answer, from those to prompts of its kind.
struct Answer {
  size_t kind = 0;
  double tokens = 0;  // the mean
};

// The lengths of recent answers.
class Lengths {
 public:
  Lengths();

  double count() const { return count_; }
  double mean() const { return mean_; }
  double share_below(double tokens) const {
    // A float's top bits approximate its logarithm, which gives two buckets for each doubling.
    constexpr int kFractionBits = 22;
    const auto bits =
        std::bit_cast<uint32_t>(static_cast<float>(std::clamp(tokens, 1.0, kLongest))) -
        std::bit_cast<uint32_t>(1.0F);
    const uint32_t knot = bits >> kFractionBits;
    const double fraction = (bits - (knot << kFractionBits)) / double{1 << kFractionBits};
    return below_[knot] + fraction * (below_[knot + 1] - below_[knot]);
  }

  void add(double tokens, double memory);
  // Takes the other's lengths as a prior.
  void start_from(const Lengths& other);

 private:
  static constexpr double kLongest = 32767;

  double count_ = 0;
  double mean_ = 200;
  std::array<double, 31> below_{};  // the shares below 1, 1.5, 2, 3, 4, 6, 8 and so on
};

// Forecasts the lengths of answers. A prompt that continues an earlier one is classed by the
// length of that one's answer, and any other by its own length.
class AnswerForecast {
 public:
  static constexpr size_t kSizeClasses = 20;
  static constexpr size_t kKinds = 2 * kSizeClasses;

  Answer expect(double prompt_tokens, std::optional<uint32_t> earlier_answer_tokens) const;
  void learn(const Answer& expected, uint32_t tokens, const Tuning& tuning);
  const Lengths& overall() const { return overall_; }
  const Lengths& lengths(size_t kind) const {
    return kinds_[kind].count() > 0 ? kinds_[kind] : overall_;
  }

 private:
  Lengths overall_;
  std::array<Lengths, kKinds> kinds_;
};

}  // namespace warmroute::automatic
