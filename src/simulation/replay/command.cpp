#include "simulation/replay/command.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <fstream>

#include "lib/base/file.h"
#include "lib/flags/command_line.h"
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
  silence_share(trace, options.non_streaming_share);
}

Scenario scenario_of(const Options& options) {
  Scenario scenario = options.scenario;
  scenario.engines.assign(options.engine_count, options.profile);
  for (size_t i = 0; i < scenario.engines.size(); ++i) {
    scenario.engines[i].speed = options.speeds[i % options.speeds.size()];
  }
  return scenario;
}

// A terminal shows a percentage that is later wiped; a log gets one line for each policy.
Result<PolicyRun> run_with_progress(const Trace& trace, const Scenario& scenario,
                                    const Contender& contender, const std::string& label) {
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  if (!is_terminal) fmt::print(stderr, "{}\n", label);
  size_t shown = SIZE_MAX;
  auto outcomes = simulate(trace, scenario, contender, [&](size_t arrived) {
    const size_t percent = 100 * arrived / trace.requests.size();
    if (is_terminal && percent != shown) fmt::print(stderr, "\r{}: {}%", label, shown = percent);
  });
  if (is_terminal) fmt::print(stderr, "\r\033[K");
  if (!outcomes) return fail(outcomes.error());
  const Summary summary = summarize(trace, *outcomes);
  return PolicyRun{contender.policy.name, std::move(*outcomes), summary};
}

Result<> write_report(const std::string& path, const std::string& page) {
  std::ofstream file(path);
  if (file << page << std::flush) return {};
  return fail(fmt::format("cannot write {}: {}", path, system_error_text(errno)));
}

Result<> compare(const Options& options) {
  auto trace = read_trace(options);
  if (!trace) return fail(trace.error());
  reshape(*trace, options);
  const Scenario scenario = scenario_of(options);

  std::vector<PolicyRun> runs;
  for (const Contender& contender : options.policies) {
    auto run = run_with_progress(*trace, scenario, contender,
                                 fmt::format("Replaying {} ({} of {})", contender.policy.name,
                                             runs.size() + 1, options.policies.size()));
    if (!run) return fail(run.error());
    runs.push_back(std::move(*run));
  }

  const std::string title =
      fmt::format("{}: {} requests at {}x on {} modelled engines",
                  options.workload.empty() ? options.trace_paths.front() : options.workload,
                  trace->requests.size(), scenario.speedup, scenario.engines.size());
  fmt::print("{}", options.json ? json_text(runs) : title + "\n\n" + table_text(runs));
  if (options.html_path.empty()) return {};
  return write_report(options.html_path, html_report(title, *trace, scenario, runs));
}

}  // namespace
}  // namespace replay

int run_replay(std::span<const std::string_view> args) {
  replay::Options options;
  const flags::Table table = replay::option_table(options);
  if (auto exit_code = flags::parse_or_explain(replay::kCommand, table, args)) return *exit_code;
  const Result<> done = replay::compare(options);
  return done ? 0 : flags::report(replay::kCommand.name, {1, done.error()});
}

}  // namespace warmroute
