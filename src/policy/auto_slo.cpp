#include "policy/auto_cost.h"

namespace warmroute::automatic {
namespace {

constexpr double kMiss = 2;
constexpr double kPace = 0.05;
constexpr double kStretch = 1;
constexpr double kStretchOwn = 0;
constexpr double kLeastMargin = 0.1;
constexpr double kOwnStall = 0.3;
constexpr double kOwn = 1;
constexpr double kFirst = 1;
constexpr double kAge = 10;
constexpr double kDelay = 1;
constexpr double kDelayWork = 0;
constexpr double kDelays = 3;
constexpr double kFirstDelay = 0.08;
constexpr double kSample = 24;

}  // namespace

void add_pace(Quote& quote, const Job& job, const EngineEstimate& engine,
              const Experience& experience, double waited_s, TimePoint now) {
  const Rates rates = experience.timing.rates(engine.slowness);
  const double share = engine.prefill_s *
                       std::exp(-to_seconds(now - engine.prefill_at) / kPrefillWindow) /
                       kPrefillWindow;
  const double stretch = kStretch + kStretchOwn * share;
  const double step_s = quote.step_s - quote.added_step_s;
  const double per_debt_before = 1 / std::max(kPace - stretch * step_s, kLeastMargin * kPace);
  const double per_debt_after = 1 / std::max(kPace - stretch * quote.step_s, kLeastMargin * kPace);
  const double backlog_s = engine.backlog.seconds(now);
  const int options = kDelays + 1;
  const double earliest = std::max(quote.backlog_s, quote.opens_in_s);
  double delay[8], harm[8] = {};
  for (int i = 0; i < options; ++i)
    delay[i] = i == 0 ? 0 : i == 1 ? kFirstDelay : delay[i - 1] * 3.5;
  double seen = 0;
  for (const Progress& answer : engine.answers) {
    if (seen >= kSample) break;
    ++seen;
    const Lengths& lengths = experience.answers.lengths(answer.kind);
    const double stall_s = rates.prefill_s(engine.backlog.sent() - answer.prefill_done);
    const double since_s = to_seconds(now - answer.known_at);
    double tokens = answer.tokens + std::max(0.0, since_s + backlog_s - stall_s) / step_s;
    if (answer.streams) tokens = std::min(tokens, answer.tokens + 16);
    const double alive = 1 / (1.02 - lengths.share_below(since_s > 0 ? tokens : 0));
    const double age_s = to_seconds(now - answer.first_token_at) + earliest;
    for (int i = 0; i < options; ++i) {
      const double then = tokens + (earliest - quote.backlog_s + delay[i]) / step_s;
      const double debt_s = age_s + delay[i] - kPace * (then - 1);
      if (debt_s + quote.prefill_s <= 0) break;
      harm[i] += alive * (lengths.share_below(then + (debt_s + quote.prefill_s) * per_debt_after) -
                          lengths.share_below(then + std::max(debt_s, 0.0) * per_debt_before));
    }
  }
  const double scale = seen > 0 ? engine.requests / seen : 0;
  const double own =
      kOwn * experience.answers.lengths(job.answer.kind).share_below(kOwnStall * per_debt_after);
  const double miss_s = kMiss / (1 + waited_s / kAge);
  double best = INFINITY;
  int chosen = 0;
  for (int i = 0; i < options; ++i) {
    const double first_s = waited_s + quote.wait_s + delay[i] + quote.prefill_s + quote.lead_s;
    const double late = std::clamp((first_s - 1.7) / 0.5, 0.0, 1.0);
    const double cost = delay[i] * (kDelay + kDelayWork * quote.prefill_s) +
                        miss_s * (scale * harm[i] + own + kFirst * late * (1 - own));
    if (cost < best) best = cost, chosen = i;
  }
  quote.cost_s += best;
  if (chosen > 0) quote.opens_in_s = std::max(quote.opens_in_s, 0.0) + delay[chosen];
}

}  // namespace warmroute::automatic
