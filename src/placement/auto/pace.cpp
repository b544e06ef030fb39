// A prefill stalls every answer that is running on its engine. An answer that is behind the goal's
// pace makes up a little with each later token, so it misses the goal just if it ends before it has
// caught up. How likely that is comes from the lengths of earlier answers of its kind.

#include "placement/auto/pace.h"

#include <algorithm>
#include <array>

namespace warmroute::automatic {
namespace {

constexpr double kPriceHalvedAfter = 5;  // in multiples of the first-token goal
constexpr double kUsualStallPaces =
    6;                              // the stall that a new answer should expect, in per-token goals
constexpr double kLeastGain = 0.1;  // the least share of the per-token goal that a token makes up
constexpr double kDelayWeight = 1.3;  // a delay also leaves the engine with no prefill to do

constexpr std::array kDelayPaces = {0.0, 1.6, 5.6, 20.0};
constexpr size_t kAnswersSampled = 24;

using ByDelay = std::array<double, kDelayPaces.size()>;

double tokens_to_regain_a_second(const Goal& goal, double step_s) {
  return 1 / std::max(goal.per_token - step_s, kLeastGain * goal.per_token);
}

// How many of the engine's answers would newly miss the goal, for each delay of the request.
ByDelay misses_caused(const Quote& quote, const EngineEstimate& engine, const LearnedModel& learned,
                      const Goal& goal, TimePoint now) {
  const Rates rates = learned.timing.rates(engine.slowness);
  const double regain_before = tokens_to_regain_a_second(goal, quote.step_before);
  const double regain_after = tokens_to_regain_a_second(goal, quote.step_after);
  const double steps_per_s = 1 / quote.step_before;
  const double backlog_s = engine.backlog.seconds(now);
  const Prefill accepted = engine.backlog.accepted();
  ByDelay misses{};
  size_t sampled = 0;
  for (const Progress& answer : engine.answers) {
    if (sampled++ == kAnswersSampled) break;
    const Lengths& lengths = learned.answers.lengths(answer.kind);
    const double since_s = to_seconds(now - answer.known_at);
    const double stalled_s = rates.prefill_s(accepted - answer.prefill_done) - backlog_s;
    double unreported = std::max(0.0, since_s - stalled_s) * steps_per_s;
    if (answer.streams) unreported = std::min<double>(unreported, Flight::kEventsPerReport);
    const double tokens = answer.tokens + unreported;
    const double given_running = 1 / (1.02 - (since_s > 0 ? lengths.share_below(tokens) : 0));
    const double age_s = to_seconds(now - answer.first_token_at) + quote.starts_in;
    for (size_t i = 0; i < misses.size(); ++i) {
      const double delay_s = kDelayPaces[i] * goal.per_token;
      const double tokens_then = tokens + (quote.starts_in - backlog_s + delay_s) * steps_per_s;
      const double behind_s = age_s + delay_s - goal.per_token * (tokens_then - 1);
      if (behind_s + quote.prefill <= 0) break;
      misses[i] += given_running *
                   (lengths.share_below(tokens_then + (behind_s + quote.prefill) * regain_after) -
                    lengths.share_below(tokens_then + std::max(behind_s, 0.0) * regain_before));
    }
  }
  for (double& count : misses) count *= std::max(1.0, double(engine.requests) / kAnswersSampled);
  return misses;
}

}  // namespace

void add_misses(Quote& quote, const RequestEstimate& request, const EngineEstimate& engine,
                const LearnedModel& learned, bool may_hold, TimePoint now) {
  const Goal goal = learned.goal();
  const ByDelay caused = misses_caused(quote, engine, learned, goal, now);
  const double too_slow = request.answer.tokens == 0
                              ? 0
                              : learned.answers.lengths(request.answer.kind)
                                    .share_below(kUsualStallPaces * goal.per_token *
                                                 tokens_to_regain_a_second(goal, quote.step_after));
  // The longer a request has waited, the less it gives way.
  const double price_s = learned.miss_price * goal.first_token /
                         (1 + request.waited_s / (kPriceHalvedAfter * goal.first_token));

  double least_s = INFINITY;
  double best_delay_s = 0;
  for (size_t i = 0; i < (may_hold ? kDelayPaces.size() : 1); ++i) {
    const double delay_s = kDelayPaces[i] * goal.per_token;
    const double first_token_s = request.waited_s + quote.starts_in + delay_s + quote.prefill;
    // The prediction is not exact, so the chance rises from 80% of the goal to 105%.
    const double too_late = std::clamp((first_token_s / goal.first_token - 0.8) * 4, 0.0, 1.0);
    const double cost_s =
        delay_s * kDelayWeight + price_s * (caused[i] + too_slow + too_late * (1 - too_slow));
    if (cost_s >= least_s) continue;
    least_s = cost_s;
    best_delay_s = delay_s;
  }
  quote.cost += least_s;
  if (best_delay_s > 0) quote.hold = std::max(quote.hold, 0.0) + best_delay_s;
}

}  // namespace warmroute::automatic
