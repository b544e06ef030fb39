#include "simulation/replay/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "lib/base/text.h"

namespace warmroute::replay {
namespace {

constexpr double kSloFirstTokenSeconds = 2;
constexpr double kSloSecondsPerToken = 0.05;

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
                                 double RequestOutcome::* time) {
  std::vector<double> times;
  for (const RequestOutcome& outcome : outcomes) {
    if (!outcome.rejected) times.push_back(outcome.*time);
  }
  std::ranges::sort(times);
  return times;
}

double quantile(std::span<const double> sorted, double share) {
  if (sorted.empty()) return NAN;
  return sorted[std::lround(share * static_cast<double>(sorted.size() - 1))];
}

Summary summarize(const Trace& trace, std::span<const RequestOutcome> outcomes) {
  double prompt_tokens = 0;
  double cached_tokens = 0;
  double in_slo = 0;
  double in_fault = 0;
  double on_faulty = 0;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    const RequestOutcome& outcome = outcomes[i];
    in_fault += outcome.attempts_in_fault;
    on_faulty += outcome.attempts_on_faulty;
    if (outcome.rejected) continue;
    prompt_tokens += trace.requests[i].prompt_tokens;
    cached_tokens += outcome.cached_tokens;
    const double allowed_s = kSloSecondsPerToken * (trace.requests[i].output_tokens - 1);
    in_slo += outcome.first_token_s <= kSloFirstTokenSeconds &&
              outcome.last_token_s - outcome.first_token_s <= allowed_s;
  }
  const std::vector<double> first_tokens = sorted_times(outcomes, &RequestOutcome::first_token_s);
  return {.ttft_mean_s = mean(first_tokens),
          .ttft_p50_s = quantile(first_tokens, 0.5),
          .ttft_p99_s = quantile(first_tokens, 0.99),
          .e2e_mean_s = mean(sorted_times(outcomes, &RequestOutcome::last_token_s)),
          .hit_rate = cached_tokens / prompt_tokens,
          .rejected = outcomes.size() - first_tokens.size(),
          .in_slo = in_slo / static_cast<double>(outcomes.size()),
          .faulty_share = in_fault > 0 ? std::optional(on_faulty / in_fault) : std::nullopt};
}

std::vector<std::vector<std::string>> table_cells(std::span<const PolicyRun> runs) {
  std::vector<std::vector<std::string>> rows = {
      {"Policy", "First token", "p50", "p99", "Whole request", "Cache hits", "In SLO", "Rejected"}};
  const bool has_fault = std::ranges::any_of(
      runs, [](const PolicyRun& run) { return run.summary.faulty_share.has_value(); });
  if (has_fault) rows[0].emplace_back("Faulty share");
  for (const auto& [policy, outcomes, figures] : runs) {
    rows.push_back({std::string(policy), seconds_cell(figures.ttft_mean_s),
                    seconds_cell(figures.ttft_p50_s), seconds_cell(figures.ttft_p99_s),
                    seconds_cell(figures.e2e_mean_s), share_cell(figures.hit_rate),
                    share_cell(figures.in_slo), std::to_string(figures.rejected)});
    if (has_fault) rows.back().push_back(share_cell(figures.faulty_share.value_or(NAN)));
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
  for (const auto& [policy, outcomes, figures] : runs) {
    text +=
        fmt::format(R"({}  {{"policy": {}, "ttft_mean_s": {}, "ttft_p50_s": {}, "ttft_p99_s": {}, )"
                    R"("e2e_mean_s": {}, "hit_rate": {}, "rejected": {}, "in_slo": {})",
                    text.size() > 1 ? ",\n" : "\n", json_string(policy),
                    json_number(figures.ttft_mean_s), json_number(figures.ttft_p50_s),
                    json_number(figures.ttft_p99_s), json_number(figures.e2e_mean_s),
                    json_number(figures.hit_rate), figures.rejected, json_number(figures.in_slo));
    if (figures.faulty_share) text += R"(, "faulty_share": )" + json_number(*figures.faulty_share);
    text += '}';
  }
  return text + "\n]\n";
}

}  // namespace warmroute::replay
