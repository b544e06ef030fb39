#include "simulation/replay/html_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "simulation/replay/plot.h"

namespace warmroute::replay {
namespace {

using Line = std::vector<Point>;

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; font: 15px system-ui, sans-serif }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.3rem; overflow-wrap: anywhere }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .8rem; text-align: right; border-bottom: 1px solid #8884 }
tr > :first-child { text-align: left }
.plots { display: grid; gap: 1.5rem; grid-template-columns: repeat(auto-fit, minmax(24rem, 1fr)) }
code { overflow-wrap: anywhere }
figure { margin: 0 }
figcaption { font-weight: 600; margin: .5rem 0 }
svg text { fill: currentColor; font-size: 12px }
.grid { stroke: #8884 }
)";

std::string escaped(std::string_view text) {
  std::string html;
  for (char c : text) {
    const bool is_markup = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    html += is_markup ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return html;
}

std::string table(std::span<const PolicyRun> runs) {
  const auto rows = table_cells(runs);
  std::string html = "<table><tr>";
  for (const std::string& heading : rows[0]) html += fmt::format("<th>{}</th>", heading);
  for (size_t i = 1; i < rows.size(); ++i) {
    html += fmt::format("</tr>\n<tr><td><span style=\"color:{}\">&#9632;</span> {}</td>",
                        line_colour(i - 1), rows[i][0]);
    for (const std::string& cell : std::span(rows[i]).subspan(1)) {
      html += fmt::format("<td>{}</td>", cell);
    }
  }
  return html + "</tr></table>";
}

// A rejected request is never within any time, so its line then ends below 100%.
Line distribution(const PolicyRun& run, double RequestOutcome::* time, const Yardstick& yardstick) {
  const std::vector<double> times = sorted_times(run.outcomes, time, yardstick);
  const double served =
      static_cast<double>(times.size()) / static_cast<double>(times.size() + run.summary.rejected);
  Line line;
  for (int half_percent = 0; half_percent <= 200 && !times.empty(); ++half_percent) {
    line.push_back({quantile(times, half_percent / 200.0), served * half_percent / 2});
  }
  return line;
}

// `figure_of` gives nothing for a request that does not count.
Line mean_over_time(const PolicyRun& run, auto figure_of) {
  constexpr size_t kSlices = 60;
  const double last_s = std::ranges::max(run.outcomes, {}, &RequestOutcome::arrived_s).arrived_s;
  const double slice_s = std::max(last_s / kSlices, 0.001);
  std::array<double, kSlices + 1> totals{};
  std::array<double, kSlices + 1> counts{};
  for (const RequestOutcome& outcome : run.outcomes) {
    const std::optional<double> figure = figure_of(outcome);
    const auto slice = static_cast<size_t>(outcome.arrived_s / slice_s);
    totals[slice] += figure.value_or(0);
    counts[slice] += figure.has_value();
  }
  Line line;
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0) line.push_back({i * slice_s, totals[i] / counts[i]});
  }
  return line;
}

Line requests_by_engine(const PolicyRun& run) {
  Line line(run.engines);
  for (size_t i = 0; i < run.engines; ++i) line[i].x = static_cast<double>(i);
  for (const RequestOutcome& outcome : run.outcomes) line[outcome.engine].y += !outcome.rejected;
  return line;
}

Line share_by_engines(const PolicyRun& run) {
  Line line;
  for (const auto& [engines, share] : run.tried)
    line.push_back({static_cast<double>(engines), 100 * share});
  return line;
}

std::string settings(const ReportSubject& subject) {
  const EngineProfile& engine = subject.profile;
  return fmt::format(
      "<p>First token and whole request are means over the requests that were served, and include "
      "time in the router's queue. A request is in the SLO if its first token comes within {:g} s, "
      "and the rest at {:g} ms each or faster.</p>\n<p>An engine has {} tokens of KV memory. Its "
      "step "
      "takes {:.0f} µs, plus {:.3g} for each token of prefill and {:.3g} for each token of "
      "context. "
      "The command was <code>{}</code>.</p>",
      to_seconds(subject.yardstick.goal.first_token),
      1000 * to_seconds(subject.yardstick.goal.per_token), engine.kv_capacity_tokens,
      engine.step_us, engine.prefill_token_us, engine.context_token_us, escaped(subject.command));
}

}  // namespace

std::string html_report(const ReportSubject& subject, std::span<const PolicyRun> runs) {
  std::string plots;
  auto add_plot = [&](std::string_view caption, const Axis& x, const Axis& y, auto line_of) {
    std::vector<Line> lines;
    for (const PolicyRun& run : runs) lines.push_back(line_of(run));
    plots += fmt::format("<figure><figcaption>{}</figcaption>{}</figure>\n", caption,
                         line_plot(x, y, lines));
  };
  if (!runs.front().tried.empty()) {
    add_plot("Engines needed", {.label = "Engines", .is_whole = true},
             {.label = "Requests in the SLO, %", .goal = 100 * subject.goal_share},
             share_by_engines);
  }
  auto add_distribution = [&](std::string_view caption, double RequestOutcome::* time) {
    add_plot(caption, {"Seconds", true}, {"Requests within it, %"},
             [&](const PolicyRun& run) { return distribution(run, time, subject.yardstick); });
  };
  add_distribution("Time to first token", &RequestOutcome::first_token_s);
  add_distribution("Time for the whole request", &RequestOutcome::last_token_s);
  add_plot("Time to first token through the run", {"Arrival, seconds"}, {"Mean, seconds", true},
           [](const PolicyRun& run) {
             return mean_over_time(run, [](const RequestOutcome& outcome) {
               return outcome.rejected ? std::nullopt : std::optional(outcome.first_token_s);
             });
           });
  if (std::ranges::any_of(runs, [](const PolicyRun& run) { return run.summary.rejected > 0; })) {
    add_plot("Rejections through the run", {"Arrival, seconds"}, {"Rejected, %"},
             [](const PolicyRun& run) {
               return mean_over_time(run, [](const RequestOutcome& outcome) {
                 return outcome.rejected ? 100.0 : 0.0;
               });
             });
  }
  add_plot("Requests by engine", {.label = "Engine", .is_whole = true}, {"Requests"},
           requests_by_engine);
  return fmt::format(
      "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">"
      "<meta name=\"viewport\" content=\"width=device-width\">"
      "<title>{0}</title><style>{1}</style>\n<h1>{0}</h1>\n{2}\n{3}\n"
      "<div class=\"plots\">\n{4}</div></html>\n",
      escaped(subject.title), kStyle, table(runs), settings(subject), plots);
}

}  // namespace warmroute::replay
