#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "placement/auto/tuning.h"

// How long engines take, learnt from their replies. The length of a span of an engine's work is
//   latency + steps x step + context x per token + prefill tokens x per token + pairs x per pair.
// The five rates belong to the model, and each engine has a factor on them.
namespace warmroute::automatic {

struct Prefill {
  double tokens = 0;
  double pairs = 0;  // of a new token and an earlier one that it attends to

  static Prefill of(double prompt_tokens, double cached_tokens) {
    const double tokens = prompt_tokens - cached_tokens;
    return {tokens, tokens * (cached_tokens + tokens / 2)};
  }
  Prefill operator+(const Prefill& other) const {
    return {tokens + other.tokens, pairs + other.pairs};
  }
  Prefill operator-(const Prefill& other) const { return *this + other * -1; }
  Prefill operator*(double factor) const { return {tokens * factor, pairs * factor}; }
};

// What an engine did in a span of time.
struct Span {
  double steps = 0;
  double mean_context_tokens = 0;
  Prefill prefill;
};

// In seconds. The first guess is a mid-sized model, and matters for a few requests only.
struct Rates {
  double latency = 0.02;
  double step = 0.01;
  double context_token = 4e-8;
  double prefill_token = 3e-5;
  double prefill_pair = 1e-9;

  double prefill_s(const Prefill& prefill) const {
    return prefill.tokens * prefill_token + prefill.pairs * prefill_pair;
  }
  double step_s(double context_tokens) const { return step + context_tokens * context_token; }
};

// Fits N factors, each of which scales one part of a predicted time. It is a Kalman filter on their
// logarithms, so they stay positive and errors are relative.
template <size_t N>
class FactorFit {
 public:
  using Vector = std::array<double, N>;

  // Standard deviations of the logarithms: of all together and of each, and as a share of these,
  // how far they may move from one observation to the next.
  FactorFit(double common, double own, double drift) : drift_(drift * drift) {
    for (size_t i = 0; i < N; ++i) {
      prior_[i].fill(common * common);
      prior_[i][i] += own * own;
    }
    covariance_ = prior_;
    factors_.fill(1);
  }

  double operator[](size_t i) const { return factors_[i]; }

  // `shares` are the parts of the prediction, `error` is log(actual / predicted), and `noise` is
  // the variance that it has for other reasons.
  void update(const Vector& shares, double error, double noise) {
    constexpr double kOutlierDeviations = 2;
    constexpr double kFurthest = 1e5;
    Vector gain{};
    double variance = noise;
    for (size_t i = 0; i < N; ++i) {
      for (size_t j = 0; j < N; ++j) gain[i] += covariance_[i][j] * shares[j];
      variance += shares[i] * gain[i];
    }
    const double limit = kOutlierDeviations * std::sqrt(variance);
    const double pull = std::clamp(error, -limit, limit) / variance;
    for (size_t i = 0; i < N; ++i) {
      factors_[i] = std::clamp(factors_[i] * std::exp(gain[i] * pull), 1 / kFurthest, kFurthest);
      for (size_t j = 0; j < N; ++j) {
        covariance_[i][j] +=
            drift_ * (prior_[i][j] - covariance_[i][j]) - gain[i] * gain[j] / variance;
      }
    }
  }

 private:
  double drift_;
  Vector factors_;
  std::array<Vector, N> prior_;
  std::array<Vector, N> covariance_;
};

// How much longer than the model's rates one engine takes.
struct Slowness : FactorFit<1> {
  explicit Slowness(const Tuning& tuning = kTuning);

  // The fit moves in small steps, so a sudden slowdown is a factor of its own.
  double slowdown = 1;
  uint32_t late_in_a_row = 0;    // observations that took several times their prediction
  uint64_t on_time_before = 0;   // the pool's count of others, when the first of those came
  FactorFit fit_before = *this;  // likewise

  bool is_slowed() const { return slowdown > 1; }
  // Whether it is slower than `other` by no more than the usual error of a fit.
  bool is_about_as_fast_as(const Slowness& other, double usual_error) const;
};

class Timing {
 public:
  explicit Timing(const Tuning& tuning = kTuning);

  Rates rates(const Slowness& slowness) const { return rates(slowness[0] * slowness.slowdown); }
  Rates rates(double factor = 1) const {
    constexpr Rates kGuess;
    return {kGuess.latency * fit_[0], kGuess.step * fit_[1] * factor,
            kGuess.context_token * fit_[2] * factor, kGuess.prefill_token * fit_[3] * factor,
            kGuess.prefill_pair * fit_[4] * factor};
  }
  void observe(const Span& span, double seconds, Slowness& slowness);
  // Whether recent predictions were accurate enough to justify holding a request.
  bool is_trusted() const;

 private:
  bool is_slowdown(double seconds, double predicted_s, Slowness& slowness);

  const Tuning& tuning_;
  FactorFit<5> fit_;
  uint64_t on_time_ = 0;  // observations of any engine that were not late
  double mean_error_ = 1;
};

}  // namespace warmroute::automatic
