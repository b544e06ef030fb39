#pragma once

#include "placement/auto/timing.h"

namespace warmroute::automatic {

// How long a decode engine takes to get a prompt from a prefill engine: a fixed time, and a time
// for each token that it lacks. The first guess is 128 KiB a token over a link of 200 Gbit/s.
class TransferTime {
 public:
  explicit TransferTime(const Tuning& tuning)
      : noise_(tuning.least_noise * tuning.least_noise),
        fit_(0, tuning.model_spread, tuning.engine_drift) {}

  double seconds(double tokens) const { return fixed_s() + moving_s(tokens); }

  // `taken_s` passed from the prefill's end to the first token, of which `steps_s` were steps.
  void observe(double tokens, double steps_s, double taken_s) {
    const double predicted_s = steps_s + seconds(tokens);
    fit_.update({fixed_s() / predicted_s, moving_s(tokens) / predicted_s},
                std::log(std::max(taken_s, steps_s) / predicted_s), noise_);
  }

 private:
  double fixed_s() const { return 0.03 * fit_[0]; }
  double moving_s(double tokens) const { return 5e-6 * fit_[1] * tokens; }

  double noise_;
  FactorFit<2> fit_;
};

}  // namespace warmroute::automatic
