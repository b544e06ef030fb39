#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "simulation/replay/simulation.h"

namespace warmroute::replay {

// One policy's figures. Times are over the requests that were served, and NaN if none was.
struct Summary {
  double ttft_mean_s = 0;
  double ttft_p50_s = 0;
  double ttft_p99_s = 0;
  double e2e_mean_s = 0;
  double hit_rate = 0;  // of prompt tokens
  size_t rejected = 0;
  double in_slo = 0;  // of all requests: a first token within 2 s, and at most 50 ms a token after
  // The faulty engine's share of the attempts during the fault. Empty if there were none.
  std::optional<double> faulty_share;
};

struct PolicyRun {
  std::string_view policy;
  std::vector<RequestOutcome> outcomes;
  Summary summary;
};

Summary summarize(const Trace& trace, std::span<const RequestOutcome> outcomes);

// One time of each served request, in rising order.
std::vector<double> sorted_times(std::span<const RequestOutcome> outcomes,
                                 double RequestOutcome::* time);
double quantile(std::span<const double> sorted, double share);

// The headings, then a row for each policy.
std::vector<std::vector<std::string>> table_cells(std::span<const PolicyRun> runs);
std::string table_text(std::span<const PolicyRun> runs);
std::string json_text(std::span<const PolicyRun> runs);

}  // namespace warmroute::replay
