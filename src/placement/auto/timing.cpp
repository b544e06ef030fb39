#include "placement/auto/timing.h"

#include <numeric>

namespace warmroute::automatic {
namespace {

constexpr double kTrustedError = 0.3;
constexpr double kErrorMemory = 30;  // observations
constexpr uint64_t kModelOnlyObservations = 12;
constexpr double kLeastNoise = 0.1;

}  // namespace

// Engines are taken to be alike until they show otherwise, while a model may have any speed.
Slowness::Slowness() : FactorFit(0.2, 0.05, 0.03) {}

Timing::Timing() : fit_(1.5, 0.6, 0.003) {}

void Timing::observe(const Span& span, double seconds, Slowness& slowness) {
  const Rates rate = rates(slowness);
  std::array shares = {rate.latency, span.steps * rate.step,
                       span.steps * span.mean_context_tokens * rate.context_token,
                       span.prefill.tokens * rate.prefill_token,
                       span.prefill.pairs * rate.prefill_pair};
  for (double& share : shares) share = std::max(share, 0.0);
  const double predicted_s = std::accumulate(shares.begin(), shares.end(), 0.0);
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

bool Timing::is_trusted() const { return mean_error_ < kTrustedError; }

}  // namespace warmroute::automatic
