#pragma once

#include <cmath>
#include <map>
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
  double ttft_max_s = 0;
  double e2e_mean_s = 0;
  double per_second = 0;  // answers
  double hit_rate = 0;    // of prompt tokens
  size_t rejected = 0;
  size_t adapter_loads = 0;
  size_t splits = 0;
  double in_slo = 0;  // the share of all requests that met the latency goal
  // The faulty engine's share of the attempts during the fault. Empty if there were none.
  std::optional<double> faulty_share;
};

struct PolicyRun {
  std::string_view policy;
  std::vector<RequestOutcome> outcomes;
  Summary summary;
  size_t engines = 0;
  // Only after a search for the fewest engines: each number that was tried, with its `in_slo`.
  std::map<size_t, double> tried;
  bool is_enough = false;
};

// Which requests count, by their arrival in the replay, and what they are held to.
struct Yardstick {
  LatencyGoal goal = kUsualGoal;
  double from_s = 0;
  double until_s = INFINITY;

  bool covers(double time_s) const { return time_s >= from_s && time_s < until_s; }
};

Summary summarize(const Trace& trace, std::span<const RequestOutcome> outcomes,
                  const Yardstick& yardstick = {});

// One time of each served request that counts, in rising order.
std::vector<double> sorted_times(std::span<const RequestOutcome> outcomes,
                                 double RequestOutcome::* time, const Yardstick& yardstick = {});
double quantile(std::span<const double> sorted, double share);

// The headings, then a row for each policy.
std::vector<std::vector<std::string>> table_cells(std::span<const PolicyRun> runs);
std::string table_text(std::span<const PolicyRun> runs);
std::string json_text(std::span<const PolicyRun> runs);

}  // namespace warmroute::replay
