#include "simulation/replay/command.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "lib/base/file.h"
#include "lib/flags/command_line.h"
#include "simulation/replay/find_engines.h"
#include "simulation/replay/html_report.h"
#include "simulation/replay/options.h"
#include "simulation/replay/summary.h"
#include "simulation/replay/workloads.h"

namespace warmroute {
namespace replay {
namespace {

constexpr flags::Command kCommand{
    "warmroute replay", "[OPTIONS] TRACE",
    "Runs a trace in Mooncake's format through placement policies, against modelled engines in "
    "virtual time."};
constexpr size_t kMaxTraceBytes = size_t{4} << 30;

Result<Trace> read_trace(const Options& options) {
  if (!options.workload.empty()) {
    return generate_workload(options.workload, options.engine_count, options.seed);
  }
  const std::string& path = options.trace_paths.front();
  return read_file(path, kMaxTraceBytes).and_then([&](const std::string& text) {
    return parse_trace(text, path, options.block_tokens);
  });
}

void reshape(Trace& trace, const Options& options) {
  if (options.spread) spread_bursts(trace);
  if (options.limit && *options.limit < trace.requests.size())
    trace.requests.resize(*options.limit);
  if (options.open_loop) {
    for (TraceRequest& request : trace.requests) request.follows = 0;
  }
  silence_share(trace, options.non_streaming_share);
}

void warn_of_likely_mistakes(const Trace& trace, const EngineProfile& profile) {
  if (trace.first_timestamp >= 1e9 && trace.first_timestamp < 1e10) {
    fmt::print(stderr,
               "Warning: the timestamps look like Unix seconds, but are read as milliseconds\n");
  }
  const auto too_large = std::ranges::count_if(trace.requests, [&](const TraceRequest& request) {
    return uint64_t{request.prompt_tokens} + request.output_tokens > profile.kv_capacity_tokens;
  });
  if (too_large > 0) {
    fmt::print(stderr,
               "Warning: {} requests will be rejected, because they are larger than an engine's {} "
               "tokens of KV memory\n",
               too_large, profile.kv_capacity_tokens);
  }
}

Scenario scenario_of(const Options& options, size_t engines) {
  Scenario scenario = options.scenario;
  scenario.engines.assign(engines, options.profile);
  for (size_t i = 0; i < scenario.engines.size(); ++i) {
    scenario.engines[i].speed = options.speeds[i % options.speeds.size()];
  }
  return scenario;
}

Yardstick yardstick_of(const Options& options) {
  return {options.scenario.goal.or_else(kUsualGoal), to_seconds(options.count_from),
          options.count_until > Duration() ? to_seconds(options.count_until) : INFINITY};
}

// A terminal shows a percentage that is later wiped; a log gets one line for each policy.
Result<PolicyRun> run_with_progress(const Trace& trace, const Options& options, size_t engines,
                                    const Contender& contender, const std::string& label) {
  const Scenario scenario = scenario_of(options, engines);
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  if (!is_terminal) fmt::print(stderr, "{}\n", label);
  size_t shown = SIZE_MAX;
  auto outcomes = simulate(trace, scenario, contender, [&](size_t arrived) {
    const size_t percent = 100 * arrived / trace.requests.size();
    if (is_terminal && percent != shown) fmt::print(stderr, "\r{}: {}%", label, shown = percent);
  });
  if (is_terminal) fmt::print(stderr, "\r\033[K");
  if (!outcomes) return fail(outcomes.error());
  const Summary summary = summarize(trace, *outcomes, yardstick_of(options));
  if (std::isnan(summary.in_slo))
    return fail("no request arrives between --count-from and --count-until");
  return PolicyRun{contender.policy.name, std::move(*outcomes), summary, engines};
}

Result<> write_report(const std::string& path, const std::string& page) {
  std::ofstream file(path);
  if (file << page << std::flush) return {};
  return fail(fmt::format("cannot write {}: {}", path, system_error_text(errno)));
}

Result<> check_report_path(const Options& options) {
  std::vector<std::string> inputs = options.trace_paths;
  inputs.push_back(options.timing_path);
  for (const std::string& input : inputs) {
    if (std::error_code missing; std::filesystem::equivalent(input, options.html_path, missing))
      return fail(fmt::format("--html would overwrite the input {}", input));
  }
  return {};
}

Result<> compare(const Options& options, std::span<const std::string_view> arguments) {
  if (Result<> safe = check_report_path(options); !safe) return safe;
  auto trace = read_trace(options);
  if (!trace) return fail(trace.error());
  reshape(*trace, options);
  warn_of_likely_mistakes(*trace, options.profile);

  std::vector<PolicyRun> runs;
  for (const Contender& contender : options.policies) {
    auto run_with = [&](size_t engines) {
      return run_with_progress(
          *trace, options, engines, contender,
          fmt::format("Replaying {} ({} of {}){}", contender.policy.name, runs.size() + 1,
                      options.policies.size(),
                      options.finds_engines ? fmt::format(" on {} engines", engines) : ""));
    };
    auto run = options.finds_engines
                   ? find_engines(options.engine_count, options.goal_share, run_with)
                   : run_with(options.engine_count);
    if (!run) return fail(run.error());
    runs.push_back(std::move(*run));
  }

  const std::string fleet =
      options.finds_engines ? fmt::format("the fewest modelled engines that keep {:g}% in the SLO",
                                          100 * options.goal_share)
                            : fmt::format("{} modelled engines", options.engine_count);
  const std::string title =
      fmt::format("{}: {} requests at {}x on {}",
                  options.workload.empty() ? options.trace_paths.front() : options.workload,
                  trace->requests.size(), options.scenario.speedup, fleet);
  fmt::print("{}", options.json ? json_text(runs) : title + "\n\n" + table_text(runs));
  if (options.html_path.empty()) return {};
  std::string command(kCommand.name);
  for (std::string_view argument : arguments) command.append(" ").append(argument);
  return write_report(options.html_path, html_report({title, command, options.profile,
                                                      yardstick_of(options), options.goal_share},
                                                     runs));
}

}  // namespace
}  // namespace replay

int run_replay(std::span<const std::string_view> args) {
  replay::Options options;
  const flags::Table table = replay::option_table(options);
  if (auto exit_code = flags::parse_or_explain(replay::kCommand, table, args)) return *exit_code;
  const Result<> done = replay::compare(options, args);
  return done ? 0 : flags::report(replay::kCommand.name, {1, done.error()});
}

}  // namespace warmroute
