#include "simulation/replay/plot.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace warmroute::replay {
namespace {

constexpr int kWidth = 520;
constexpr int kHeight = 320;
constexpr int kLeft = 60;
constexpr int kRight = kWidth - 20;
constexpr int kTop = 10;
constexpr int kBottom = kHeight - 45;
constexpr double kSmallest = 0.001;

// Maps values to pixels, between round ticks.
class Scale {
 public:
  Scale(const Axis& axis, const std::vector<std::vector<Point>>& lines, double Point::* coordinate,
        double first_pixel, double last_pixel)
      : logarithmic_(axis.logarithmic), first_pixel_(first_pixel), last_pixel_(last_pixel) {
    double least = INFINITY;
    double most = std::max(kSmallest, axis.goal);
    for (const auto& line : lines) {
      for (const Point& point : line) {
        least = std::min(least, point.*coordinate);
        most = std::max(most, point.*coordinate);
      }
    }
    auto power_below = [](double value) { return std::pow(10, std::floor(std::log10(value))); };
    double step = power_below(most / 2);
    step *= most > 15 * step ? 5 : most > 6 * step ? 2 : 1;
    if (axis.is_whole) step = std::max(step, 1.0);
    ticks_.push_back(logarithmic_ ? power_below(std::clamp(least, kSmallest, most)) : 0);
    while (ticks_.size() < 2 || ticks_.back() < most) {
      ticks_.push_back(logarithmic_ ? ticks_.back() * 10 : ticks_.back() + step);
    }
  }

  const std::vector<double>& ticks() const { return ticks_; }
  double pixel(double value) const {
    const double low = ticks_.front();
    const double share = logarithmic_
                             ? std::log(std::max(value, low) / low) / std::log(ticks_.back() / low)
                             : value / ticks_.back();
    return std::lerp(first_pixel_, last_pixel_, share);
  }

 private:
  bool logarithmic_;
  double first_pixel_;
  double last_pixel_;
  std::vector<double> ticks_;
};

std::string grid_lines(const Scale& x, const Scale& y) {
  std::string svg;
  for (double tick : x.ticks()) {
    svg += fmt::format(R"(<path class="grid" d="M{0:.1f} {1}V{2}"/>)"
                       R"(<text x="{0:.1f}" y="{2}" dy="16" text-anchor="middle">{3:g}</text>)",
                       x.pixel(tick), kTop, kBottom, tick);
  }
  for (double tick : y.ticks()) {
    svg += fmt::format(R"(<path class="grid" d="M{1} {0:.1f}H{2}"/>)"
                       R"(<text x="{1}" y="{0:.1f}" dx="-6" dy="4" text-anchor="end">{3:g}</text>)",
                       y.pixel(tick), kLeft, kRight, tick);
  }
  return svg;
}

}  // namespace

std::string_view line_colour(size_t line) {
  constexpr std::array kColours = {"#d55e00", "#0072b2", "#009e73", "#cc79a7",
                                   "#e69f00", "#56b4e9", "#7f7f7f", "#8e44ad",
                                   "#8c564b", "#aaaa00", "#17becf", "#e6194b"};
  return kColours[line % kColours.size()];
}

std::string line_plot(const Axis& x_axis, const Axis& y_axis,
                      const std::vector<std::vector<Point>>& lines) {
  const Scale x(x_axis, lines, &Point::x, kLeft, kRight);
  const Scale y(y_axis, lines, &Point::y, kBottom, kTop);
  std::string svg = fmt::format(
      R"(<svg viewBox="0 0 {0} {1}" role="img" aria-label="{2} against {3}">{4})"
      R"(<text x="{5}" y="{1}" dy="-8" text-anchor="middle">{3}</text>)"
      R"x(<text transform="translate(14 {6}) rotate(-90)" text-anchor="middle">{2}</text>)x",
      kWidth, kHeight, y_axis.label, x_axis.label, grid_lines(x, y), (kLeft + kRight) / 2,
      (kTop + kBottom) / 2);
  if (y_axis.goal > 0) {
    svg += fmt::format(
        R"(<path class="goal" stroke="gray" stroke-dasharray="6 4" d="M{} {:.1f}H{}"/>)", kLeft,
        y.pixel(y_axis.goal), kRight);
  }
  for (size_t i = 0; i < lines.size(); ++i) {
    svg += fmt::format(R"(<polyline fill="none" stroke-width="2" stroke="{}" points=")",
                       line_colour(i));
    for (const Point& point : lines[i]) {
      svg += fmt::format("{:.1f},{:.1f} ", x.pixel(point.x), y.pixel(point.y));
    }
    svg += "\"/>";
  }
  return svg + "</svg>";
}

}  // namespace warmroute::replay
