#pragma once

#include "placement/auto/timing.h"

namespace warmroute::automatic {

// How long a decode engine takes to get a prompt from a prefill engine: a fixed time, and a time
// for each token that it lacks. Both are learnt as multiples of the model's own rates. The first
// guess suits a link of 200 Gbit/s.
class TransferTime {
 public:
  explicit TransferTime(const Tuning& tuning)
      : noise_(tuning.least_noise * tuning.least_noise),
        fit_(0, tuning.model_spread, tuning.engine_drift) {}

  double seconds(double tokens, const Rates& rates) const {
    return fixed_s(rates) + tokens * token_s(rates);
  }

  // `taken_s` passed from the prefill's end to the first token, of which `steps_s` were steps.
  void observe(double tokens, double steps_s, double taken_s, const Rates& rates) {
    const double predicted_s = steps_s + seconds(tokens, rates);
    fit_.update({fixed_s(rates) / predicted_s, tokens * token_s(rates) / predicted_s},
                std::log(std::max(taken_s, steps_s) / predicted_s), noise_);
  }

 private:
  double fixed_s(const Rates& rates) const { return 1.5 * rates.latency * fit_[0]; }
  double token_s(const Rates& rates) const { return rates.prefill_token / 4 * fit_[1]; }

  double noise_;
  FactorFit<2> fit_;
};

}  // namespace warmroute::automatic
