#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace warmroute::replay {

struct Point {
  double x = 0;
  double y = 0;
};

// Labels go into the page as they are.
struct Axis {
  std::string_view label;
  bool logarithmic = false;
  bool is_whole = false;  // no ticks between whole numbers
  double goal = 0;        // if not 0, a line marks it
};

std::string_view line_colour(size_t line);

// An SVG element. Values are not negative.
std::string line_plot(const Axis& x_axis, const Axis& y_axis,
                      const std::vector<std::vector<Point>>& lines);

}  // namespace warmroute::replay
