#include "placement/auto/timing.h"

#include <numeric>

namespace warmroute::automatic {
namespace {

constexpr double kTrustedError = 0.3;
constexpr double kErrorMemory = 30;  // observations
constexpr uint64_t kModelOnlyObservations = 12;
constexpr double kLeastNoise = 0.1;

// An observation is late if it exceeds its prediction by both of these.
constexpr double kLateFactor = 4;
constexpr double kLateSeconds = 0.1;
constexpr uint32_t kLateInSlowdown = 3;
constexpr double kLeastSlowdown = 2;
constexpr double kMostSlowdown = 1000;

}  // namespace

// Engines are taken to be alike until they show otherwise, while a model may have any speed.
Slowness::Slowness() : FactorFit(0.2, 0.05, 0.03) {}

bool Slowness::is_about_as_fast_as(const Slowness& other) const {
  constexpr double kUsualError = 1.2;
  return !is_slowed() && (*this)[0] < kUsualError * other[0] && (*this)[1] < kUsualError * other[1];
}

Timing::Timing() : fit_(1.5, 0.6, 0.003) {}

void Timing::observe(const Span& span, double seconds, Slowness& slowness) {
  const Rates rate = rates(slowness);
  std::array shares = {rate.latency, span.steps * rate.step,
                       span.steps * span.mean_context_tokens * rate.context_token,
                       span.prefill.tokens * rate.prefill_token,
                       span.prefill.pairs * rate.prefill_pair};
  for (double& share : shares) share = std::max(share, 0.0);
  const double predicted_s = std::accumulate(shares.begin(), shares.end(), 0.0);
  if (is_slowdown(seconds, predicted_s, slowness)) return;
  for (double& share : shares) share /= predicted_s;

  const double error = std::log(std::max(seconds, 1e-6) / predicted_s);
  const double noise = std::pow(std::max(mean_error_, kLeastNoise), 2);
  fit_.update(shares, error, noise);
  // Early errors come from the initial guess, so they are not attributed to any engine.
  if (++observations_ > kModelOnlyObservations) {
    slowness.update({shares[3] + shares[4], shares[1] + shares[2]}, error, noise);
  }
  mean_error_ += (std::min(std::abs(error), 1.0) - mean_error_) / kErrorMemory;
}

// An engine has slowed down if it is late several times in a row while other engines are on time.
// Until it recovers, its times set its own factor and teach nothing about the model.
bool Timing::is_slowdown(double seconds, double predicted_s, Slowness& slowness) {
  const double ratio = seconds / predicted_s;
  if (!slowness.is_slowed()) {
    if (ratio < kLateFactor || seconds < predicted_s + kLateSeconds) {
      slowness.late_in_a_row = 0;
      ++on_time_;
      return false;
    }
    FactorFit<2>& fit = slowness;
    if (slowness.late_in_a_row++ == 0) {
      slowness.on_time_before = on_time_;
      slowness.fit_before = fit;
    }
    if (slowness.late_in_a_row < kLateInSlowdown || on_time_ == slowness.on_time_before)
      return false;
    // The first late times belong to the slowdown, and must not outlast it.
    fit = slowness.fit_before;
  }
  const double slowdown = std::min(slowness.slowdown * ratio, kMostSlowdown);
  slowness.slowdown = slowdown < kLeastSlowdown ? 1 : slowdown;
  slowness.late_in_a_row = 0;
  return true;
}

bool Timing::is_trusted() const { return mean_error_ < kTrustedError; }

}  // namespace warmroute::automatic
