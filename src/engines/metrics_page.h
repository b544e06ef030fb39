#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace warmroute {

// One line of a Prometheus page.
struct MetricSample {
  std::string_view name;    // without the page's prefix
  std::string_view labels;  // between the braces
  double value = 0;

  // Nothing if it is missing. It keeps its escapes.
  std::optional<std::string_view> label(std::string_view key) const;
  // 0 if the label is missing or not a count, as with num_gpu_blocks="None".
  uint32_t counted_label(std::string_view key) const;
};

// The samples of a page that have a prefix and a value from 0 up. They point into the page.
class MetricsPage {
 public:
  MetricsPage(std::string_view text, std::string_view prefix);

  std::vector<MetricSample> named(std::string_view name) const;
  void erase_if(auto is_unwanted) { std::erase_if(samples_, is_unwanted); }

  // Over the samples of one metric, usually one for each rank. Nothing if there are none.
  std::optional<double> sum(std::string_view name) const;
  std::optional<double> mean(std::string_view name) const;

 private:
  std::vector<MetricSample> samples_;
};

// Nothing unless `whole` is at least 1.
std::optional<double> share_of(std::optional<double> part, std::optional<double> whole);
// For a size in an EngineReport.
uint32_t size_or_zero(std::optional<double> value);

}  // namespace warmroute
