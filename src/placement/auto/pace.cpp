// A prefill stalls every answer that is running on its engine. An answer that is behind the goal's
// pace makes up a little with each later token, so it misses the goal just if it ends before it has
// caught up. How likely that is comes from the lengths of earlier answers of its kind.

#include "placement/auto/pace.h"

#include <algorithm>
#include <array>

namespace warmroute::automatic {
namespace {

constexpr size_t kAnswersSampled = 24;

using ByDelay = std::array<double, 4>;

double tokens_to_regain_a_second(double per_token_goal_s, double step_s) {
  constexpr double kLeastGain = 0.05;  // keeps it finite when steps are slower than the goal
  return 1 / std::max(per_token_goal_s - step_s, kLeastGain * per_token_goal_s);
}

// How many of the engine's answers would newly miss the goal, for each delay of the request.
ByDelay misses_caused(const Quote& quote, const EngineEstimate& engine, const LearnedModel& learned,
                      double usual_pace_s, const ByDelay& delays_s, TimePoint now) {
  const Rates rates = learned.timing.rates(engine.slowness);
  const double steps_per_s = 1 / quote.step_before;
  const double backlog_s = engine.backlog.seconds(now);
  const Prefill accepted = engine.backlog.accepted();
  ByDelay misses{};
  size_t sampled = 0;
  for (const Progress& answer : engine.answers) {
    if (sampled++ == kAnswersSampled) break;

    const Lengths& lengths = learned.answers.lengths(answer.kind);
    const double pace_s = answer.per_token_goal_s > 0 ? answer.per_token_goal_s : usual_pace_s;
    const double regain_before = tokens_to_regain_a_second(pace_s, quote.step_before);
    const double regain_after = tokens_to_regain_a_second(pace_s, quote.step_after);
    const double since_s = to_seconds(now - answer.known_at);
    const double stalled_s = rates.prefill_s(accepted - answer.prefill_done) - backlog_s;
    double unreported = std::max(0.0, since_s - stalled_s) * steps_per_s;
    if (answer.streams) unreported = std::min<double>(unreported, Flight::kEventsPerReport);
    const double tokens = answer.tokens + unreported;
    const double given_running = 1 / (1.02 - (since_s > 0 ? lengths.share_below(tokens) : 0));
    const double age_s = to_seconds(now - answer.first_token_at) + quote.starts_in;
    for (size_t i = 0; i < misses.size(); ++i) {
      const double delay_s = delays_s[i];
      const double tokens_then = tokens + (quote.starts_in - backlog_s + delay_s) * steps_per_s;
      const double behind_s = age_s + delay_s - pace_s * (tokens_then - 1);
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
  const Goal& goal = request.goal;
  const Tuning& tuning = learned.tuning;
  const double shortest_s = tuning.shortest_delay_paces * goal.per_token;
  const double growth = tuning.delay_growth;
  const ByDelay delays_s = {0, shortest_s, shortest_s * growth, shortest_s * growth * growth};
  const ByDelay caused = request.stage == Stage::prefill
                             ? ByDelay()
                             : misses_caused(quote, engine, learned, goal.per_token, delays_s, now);
  // The longer a request has waited, the less it gives way.
  const double price_s =
      learned.miss_price * goal.first_token / (1 + request.waited_s / tuning.price_halved_after_s);

  double least_s = INFINITY;
  double best_delay_s = 0;
  for (size_t i = 0; i < (may_hold ? delays_s.size() : 1); ++i) {
    const double delay_s = delays_s[i];
    const double first_token_s =
        request.waited_s + quote.starts_in + delay_s + quote.prefill + request.other_leg_s;
    // The prediction is not exact, so the chance rises gradually.
    const double too_late = std::clamp(
        (first_token_s / goal.first_token - tuning.late_from) / tuning.late_span, 0.0, 1.0);
    // For a split request, that risk is counted on the prefill leg.
    const double cost_s = delay_s * tuning.delay_weight +
                          price_s * (caused[i] + (request.stage == Stage::decode ? 0 : too_late));
    if (cost_s >= least_s) continue;
    least_s = cost_s;
    best_delay_s = delay_s;
  }
  quote.cost += quote.terms[Term::goals] = least_s;
  if (best_delay_s > 0) quote.hold = std::max(quote.hold, 0.0) + best_delay_s;
}

}  // namespace warmroute::automatic
