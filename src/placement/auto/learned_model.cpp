#include "placement/auto/learned_model.h"

#include <algorithm>

namespace warmroute::automatic {

// By default it is a brisk reading pace, relaxed in proportion for a model that is too slow for it.
Goal LearnedModel::goal(const LatencyGoal& asked) const {
  constexpr double kIdleStepsPerToken = 4;
  const double slack =
      std::max(1.0, kIdleStepsPerToken * timing.rates().step / to_seconds(kUsualGoal.per_token));
  auto seconds = [&](Duration LatencyGoal::* part) {
    return asked.*part > Duration() ? to_seconds(asked.*part)
                                    : slack * to_seconds(kUsualGoal.*part);
  };
  return {seconds(&LatencyGoal::first_token), seconds(&LatencyGoal::per_token)};
}

bool LearnedModel::needs_more_engines(uint64_t adapter) const {
  const double deserved = adapter_shares.of(adapter) * engine_count;
  auto holds = [adapter](const auto& engine) { return engine && engine->adapters.holds(adapter); };
  return deserved > 1 && deserved > static_cast<double>(std::ranges::count_if(engines, holds));
}

void LearnedModel::adjust_split_price(double busy_share) {
  constexpr double kMostPrice = 4;
  const double change = tuning.split_price_step * (busy_share - tuning.prefill_busy_share);
  split_price =
      std::min(std::max(split_price * std::exp(change), tuning.least_split_price), kMostPrice);
}

// Each time that the pool's memory has been filled, what came before counts half.
void LearnedModel::count_turnover(EngineEstimate& engine, double prefill_tokens) {
  const double fills = prefill_tokens / (engine.capacity_tokens > 0 ? engine.capacity_tokens
                                                                    : default_capacity_tokens);
  engine.turnover += fills;
  turnover += fills;
  if (turnover < engine_count) return;
  turnover /= 2;
  for (const auto& each : engines) {
    if (each) each->turnover /= 2;
  }
}

}  // namespace warmroute::automatic
