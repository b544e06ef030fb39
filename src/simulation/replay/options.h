#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/flags/table.h"
#include "simulation/replay/summary.h"

namespace warmroute::replay {

struct Options {
  std::vector<std::string> trace_paths;
  std::string workload;
  uint32_t seed = 1;
  uint32_t block_tokens = kTraceBlockTokens;
  std::optional<uint32_t> limit;
  bool spread = false;
  bool open_loop = false;
  double non_streaming_share = 0;

  uint32_t engine_count = 16;
  EngineProfile profile;
  std::string timing_path;
  std::vector<double> speeds = {1};
  Scenario scenario;  // without its engines

  std::vector<Contender> policies;
  bool finds_engines = false;
  double goal_share = 0.9;
  Duration count_from{};
  Duration count_until{};  // zero means the end
  bool json = false;
  std::string html_path;
};

// Also sets the default policies.
flags::Table option_table(Options& options);

}  // namespace warmroute::replay
