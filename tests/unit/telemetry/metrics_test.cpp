#include "lib/telemetry/metrics.h"

#include <gtest/gtest.h>

namespace warmroute {
namespace {

TEST(MetricsWriter, ALabelsTextStaysText) {
  MetricsWriter out;
  out.gauge("g", "Help.").sample({{"model", "a\"} 1\n\\\xff"}}, 0.5);
  EXPECT_EQ(out.take(), "# HELP g Help.\n# TYPE g gauge\ng{model=\"a\\\"} 1\\n\\\\\uFFFD\"} 0.5\n");
}

TEST(MetricsWriter, BucketsAddUpAndAreSpelledAsInPython) {
  constexpr double kBounds[] = {0.25, 1};
  Histogram histogram(kBounds);
  histogram.observe(0.25, 2);
  histogram.observe(7);
  MetricsWriter out;
  out.histogram("h", "Help.").sample({}, histogram);
  EXPECT_EQ(out.take(),
            "# HELP h Help.\n# TYPE h histogram\nh_bucket{le=\"0.25\"} 2.0\n"
            "h_bucket{le=\"1.0\"} 2.0\nh_bucket{le=\"+Inf\"} 3.0\nh_count 3.0\nh_sum 7.5\n");
}

}  // namespace
}  // namespace warmroute
