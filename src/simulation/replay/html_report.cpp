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

Line distribution(const PolicyRun& run, double RequestOutcome::* time) {
  const std::vector<double> times = sorted_times(run.outcomes, time);
  Line line;
  for (int half_percent = 0; half_percent <= 200 && !times.empty(); ++half_percent) {
    line.push_back({quantile(times, half_percent / 200.0), half_percent / 2.0});
  }
  return line;
}

Line first_token_over_time(const PolicyRun& run, const Trace& trace, double speedup) {
  constexpr size_t kSlices = 60;
  const double slice_s = std::max(trace.requests.back().arrival_s / kSlices, 0.001);
  std::array<double, kSlices + 1> totals_s{};
  std::array<double, kSlices + 1> counts{};
  for (size_t i = 0; i < run.outcomes.size(); ++i) {
    if (run.outcomes[i].rejected) continue;
    const auto slice = static_cast<size_t>(trace.requests[i].arrival_s / slice_s);
    totals_s[slice] += run.outcomes[i].first_token_s;
    ++counts[slice];
  }
  Line line;
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0) line.push_back({i * slice_s / speedup, totals_s[i] / counts[i]});
  }
  return line;
}

Line requests_by_engine(const PolicyRun& run, size_t engines) {
  Line line(engines);
  for (size_t i = 0; i < engines; ++i) line[i].x = static_cast<double>(i);
  for (const RequestOutcome& outcome : run.outcomes) line[outcome.engine].y += !outcome.rejected;
  return line;
}

}  // namespace

std::string html_report(std::string_view title, const Trace& trace, const Scenario& scenario,
                        std::span<const PolicyRun> runs) {
  std::string plots;
  auto add_plot = [&](std::string_view caption, const Axis& x, const Axis& y, auto line_of) {
    std::vector<Line> lines;
    for (const PolicyRun& run : runs) lines.push_back(line_of(run));
    plots += fmt::format("<figure><figcaption>{}</figcaption>{}</figure>\n", caption,
                         line_plot(x, y, lines));
  };
  add_plot("Time to first token", {"Seconds", true}, {"Requests within it, %"},
           [](const PolicyRun& run) { return distribution(run, &RequestOutcome::first_token_s); });
  add_plot("Time for the whole request", {"Seconds", true}, {"Requests within it, %"},
           [](const PolicyRun& run) { return distribution(run, &RequestOutcome::last_token_s); });
  add_plot(
      "Time to first token through the run", {"Arrival, seconds"}, {"Mean, seconds", true},
      [&](const PolicyRun& run) { return first_token_over_time(run, trace, scenario.speedup); });
  add_plot("Requests by engine", {"Engine"}, {"Requests"},
           [&](const PolicyRun& run) { return requests_by_engine(run, scenario.engines.size()); });
  return fmt::format(
      "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">"
      "<meta name=\"viewport\" content=\"width=device-width\">"
      "<title>{0}</title><style>{1}</style>\n<h1>{0}</h1>\n{2}\n"
      "<p>First token and whole request are means, and include time in the router's queue. A "
      "request is in the SLO if its first token comes within 2 s, and the rest at 50 ms each or "
      "faster.</p>\n<div class=\"plots\">\n{3}</div></html>\n",
      escaped(title), kStyle, table(runs), plots);
}

}  // namespace warmroute::replay
