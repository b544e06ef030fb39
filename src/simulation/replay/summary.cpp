#include "simulation/replay/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "lib/base/text.h"

namespace warmroute::replay {
namespace {

double mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

std::string seconds_cell(double seconds) {
  return std::isnan(seconds) ? "-" : fmt::format("{:.3f} s", seconds);
}

std::string share_cell(double share) {
  return std::isnan(share) ? "-" : fmt::format("{:.1f}%", share * 100);
}

std::string json_number(double value) {
  return std::isnan(value) ? "null" : fmt::format("{:.6f}", value);
}

}  // namespace

std::vector<double> sorted_times(std::span<const RequestOutcome> outcomes,
                                 double RequestOutcome::* time, const Yardstick& yardstick) {
  std::vector<double> times;
  for (const RequestOutcome& outcome : outcomes) {
    if (!outcome.rejected && yardstick.covers(outcome.arrived_s)) times.push_back(outcome.*time);
  }
  std::ranges::sort(times);
  return times;
}

double quantile(std::span<const double> sorted, double share) {
  if (sorted.empty()) return NAN;
  return sorted[std::lround(share * static_cast<double>(sorted.size() - 1))];
}

Summary summarize(const Trace& trace, std::span<const RequestOutcome> outcomes,
                  const Yardstick& yardstick) {
  size_t counted = 0;
  size_t adapter_loads = 0;
  size_t splits = 0;
  double answers = 0;
  double end_s = 0;
  double prompt_tokens = 0;
  double cached_tokens = 0;
  double in_slo = 0;
  double in_fault = 0;
  double on_faulty = 0;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    const RequestOutcome& outcome = outcomes[i];
    const double ended_s = outcome.arrived_s + outcome.last_token_s;
    end_s = std::max(end_s, ended_s);
    answers += !outcome.rejected && yardstick.covers(ended_s);
    if (!yardstick.covers(outcome.arrived_s)) continue;
    ++counted;
    splits += outcome.was_split ? 1 : 0;
    adapter_loads += outcome.loaded_adapter ? 1 : 0;
    in_fault += outcome.attempts_in_fault;
    on_faulty += outcome.attempts_on_faulty;
    if (outcome.rejected) continue;
    prompt_tokens += trace.requests[i].prompt_tokens;
    cached_tokens += outcome.cached_tokens;
    const double allowed_s =
        to_seconds(yardstick.goal.per_token) * (trace.requests[i].output_tokens - 1);
    in_slo += outcome.first_token_s <= to_seconds(yardstick.goal.first_token) &&
              outcome.last_token_s - outcome.first_token_s <= allowed_s;
  }
  const std::vector<double> first_tokens =
      sorted_times(outcomes, &RequestOutcome::first_token_s, yardstick);
  return {.ttft_mean_s = mean(first_tokens),
          .ttft_p50_s = quantile(first_tokens, 0.5),
          .ttft_p99_s = quantile(first_tokens, 0.99),
          .ttft_max_s = quantile(first_tokens, 1),
          .e2e_mean_s = mean(sorted_times(outcomes, &RequestOutcome::last_token_s, yardstick)),
          .per_second =
              answers == 0 ? 0 : answers / (std::min(end_s, yardstick.until_s) - yardstick.from_s),
          .hit_rate = cached_tokens / prompt_tokens,
          .rejected = counted - first_tokens.size(),
          .adapter_loads = adapter_loads,
          .splits = splits,
          .in_slo = in_slo / static_cast<double>(counted),
          .faulty_share = in_fault > 0 ? std::optional(on_faulty / in_fault) : std::nullopt};
}

std::vector<std::vector<std::string>> table_cells(std::span<const PolicyRun> runs) {
  std::vector<std::vector<std::string>> rows(runs.size() + 1);
  auto add_column = [&](std::string_view heading, auto cell_of) {
    rows[0].emplace_back(heading);
    for (size_t i = 0; i < runs.size(); ++i) rows[i + 1].push_back(cell_of(runs[i]));
  };
  auto add_figure = [&](std::string_view heading, auto Summary::* figure, auto cell_of) {
    add_column(heading, [&](const PolicyRun& run) { return cell_of(run.summary.*figure); });
  };
  auto count_cell = [](size_t count) { return std::to_string(count); };
  auto any = [&](auto holds) { return std::ranges::any_of(runs, holds, &PolicyRun::summary); };
  add_column("Policy", [](const PolicyRun& run) { return std::string(run.policy); });
  if (!runs.front().tried.empty()) {
    add_column("Engines", [](const PolicyRun& run) {
      return (run.is_enough ? "" : "over ") + std::to_string(run.engines);
    });
  }
  add_figure("First token", &Summary::ttft_mean_s, seconds_cell);
  add_figure("p50", &Summary::ttft_p50_s, seconds_cell);
  add_figure("p99", &Summary::ttft_p99_s, seconds_cell);
  add_figure("Whole request", &Summary::e2e_mean_s, seconds_cell);
  add_figure("Cache hits", &Summary::hit_rate, share_cell);
  add_figure("In SLO", &Summary::in_slo, share_cell);
  add_figure("Rejected", &Summary::rejected, count_cell);
  add_figure("A second", &Summary::per_second,
             [](double rate) { return fmt::format("{:.2f}", rate); });
  if (any([](const Summary& figures) { return figures.adapter_loads > 0; }))
    add_figure("Adapter loads", &Summary::adapter_loads, count_cell);
  if (any([](const Summary& figures) { return figures.splits > 0; }))
    add_figure("Split", &Summary::splits, count_cell);
  if (any([](const Summary& figures) { return figures.faulty_share.has_value(); })) {
    add_figure("Faulty share", &Summary::faulty_share,
               [](std::optional<double> share) { return share_cell(share.value_or(NAN)); });
  }
  return rows;
}

std::string table_text(std::span<const PolicyRun> runs) {
  const auto rows = table_cells(runs);
  std::vector<size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    text += fmt::format("{:<{}}", row[0], widths[0]);
    for (size_t i = 1; i < row.size(); ++i) text += fmt::format("  {:>{}}", row[i], widths[i]);
    text += '\n';
  }
  return text;
}

std::string json_text(std::span<const PolicyRun> runs) {
  std::string text = "[";
  for (const PolicyRun& run : runs) {
    const Summary& figures = run.summary;
    text +=
        fmt::format(R"({}  {{"policy": {}, "ttft_mean_s": {}, "ttft_p50_s": {}, "ttft_p99_s": {}, )"
                    R"("e2e_mean_s": {}, "hit_rate": {}, "rejected": {}, "in_slo": {})",
                    text.size() > 1 ? ",\n" : "\n", json_string(run.policy),
                    json_number(figures.ttft_mean_s), json_number(figures.ttft_p50_s),
                    json_number(figures.ttft_p99_s), json_number(figures.e2e_mean_s),
                    json_number(figures.hit_rate), figures.rejected, json_number(figures.in_slo));
    text += fmt::format(R"(, "ttft_max_s": {}, "per_second": {}, "adapter_loads": {})",
                        json_number(figures.ttft_max_s), json_number(figures.per_second),
                        figures.adapter_loads);
    if (!run.tried.empty())
      text += R"(, "engines": )" + (run.is_enough ? std::to_string(run.engines) : "null");
    if (figures.splits > 0) text += fmt::format(R"(, "splits": {})", figures.splits);
    if (figures.faulty_share) text += R"(, "faulty_share": )" + json_number(*figures.faulty_share);
    text += '}';
  }
  return text + "\n]\n";
}

}  // namespace warmroute::replay
