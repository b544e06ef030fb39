#include "placement/auto/timing.h"

#include <numeric>

namespace warmroute::automatic {
namespace {

constexpr double kMostSlowdown = 1000;

}  // namespace

// Engines are taken to be alike until they show otherwise, while a model may have any speed.
Slowness::Slowness(const Tuning& tuning)
    : FactorFit(tuning.engine_spread, 0, tuning.engine_drift) {}

bool Slowness::is_about_as_fast_as(const Slowness& other, double usual_error) const {
  return !is_slowed() && (*this)[0] < usual_error * other[0];
}

Timing::Timing(const Tuning& tuning)
    : tuning_(tuning), fit_(tuning.model_spread, tuning.rate_spread, tuning.model_drift) {}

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
  const double noise = std::pow(std::max(mean_error_, tuning_.least_noise), 2);
  fit_.update(shares, error, noise);
  slowness.update({1 - shares[0]}, error, noise);
  mean_error_ += (std::min(std::abs(error), 1.0) - mean_error_) / tuning_.error_memory;
}

// An engine has slowed down if it is late several times in a row while other engines are on time.
// Until it recovers, its times set its own factor and teach nothing about the model.
bool Timing::is_slowdown(double seconds, double predicted_s, Slowness& slowness) {
  const double ratio = seconds / predicted_s;
  if (!slowness.is_slowed()) {
    if (ratio < tuning_.late_factor || seconds < predicted_s + tuning_.late_s) {
      slowness.late_in_a_row = 0;
      ++on_time_;
      return false;
    }
    FactorFit<1>& fit = slowness;
    if (slowness.late_in_a_row++ == 0) {
      slowness.on_time_before = on_time_;
      slowness.fit_before = fit;
    }
    if (slowness.late_in_a_row < tuning_.late_in_slowdown || on_time_ == slowness.on_time_before)
      return false;
    // The first late times belong to the slowdown, and must not outlast it.
    fit = slowness.fit_before;
  }
  const double slowdown = std::min(slowness.slowdown * ratio, kMostSlowdown);
  slowness.slowdown = slowdown < tuning_.least_slowdown ? 1 : slowdown;
  slowness.late_in_a_row = 0;
  return true;
}

bool Timing::is_trusted() const { return mean_error_ < tuning_.trusted_error; }

}  // namespace warmroute::automatic
