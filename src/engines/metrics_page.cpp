#include "engines/metrics_page.h"

#include <algorithm>

#include "lib/base/text.h"

namespace warmroute {
namespace {

// Far above any count, and far enough below infinity that sums stay finite.
constexpr double kLargestSample = 1e20;

std::optional<MetricSample> read_sample(std::string_view line) {
  const size_t name_end = std::min(line.find_first_of("{ \t"), line.size());
  MetricSample sample{line.substr(0, name_end)};
  // Histograms are most of a page.
  if (sample.name.ends_with("_bucket")) return std::nullopt;
  line.remove_prefix(name_end);
  if (const size_t close = line.rfind('}'); close != std::string_view::npos) {
    sample.labels = line.substr(1, close - 1);
    line.remove_prefix(close + 1);
  }
  line = trim(line);  // a timestamp may follow the value
  const std::optional<double> value = parse_real(line.substr(0, line.find_first_of(" \t")));
  if (!value || *value < 0 || *value > kLargestSample) return std::nullopt;
  sample.value = *value;
  return sample;
}

}  // namespace

std::optional<std::string_view> MetricSample::label(std::string_view key) const {
  std::string_view rest = labels;
  for (size_t open = rest.find('"'); open != std::string_view::npos; open = rest.find('"')) {
    size_t close = open + 1;
    while (close < rest.size() && rest[close] != '"') close += rest[close] == '\\' ? 2 : 1;
    if (close >= rest.size()) break;
    if (trim(rest.substr(0, rest.find('='))) == key) return rest.substr(open + 1, close - open - 1);
    rest.remove_prefix(std::min(close + 2, rest.size()));
  }
  return std::nullopt;
}

uint32_t MetricSample::counted_label(std::string_view key) const {
  return size_or_zero(parse_integer(label(key).value_or("")));
}

MetricsPage::MetricsPage(std::string_view text, std::string_view prefix) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (!line.starts_with(prefix)) continue;
    if (const auto sample = read_sample(line.substr(prefix.size()))) samples_.push_back(*sample);
  }
}

std::vector<MetricSample> MetricsPage::named(std::string_view name) const {
  std::vector<MetricSample> found;
  std::ranges::copy_if(samples_, std::back_inserter(found),
                       [name](const MetricSample& sample) { return sample.name == name; });
  return found;
}

std::optional<double> MetricsPage::sum(std::string_view name) const {
  std::optional<double> total;
  for (const MetricSample& sample : samples_) {
    if (sample.name == name) total = total.value_or(0) + sample.value;
  }
  return total;
}

std::optional<double> MetricsPage::mean(std::string_view name) const {
  return share_of(sum(name), std::ranges::count(samples_, name, &MetricSample::name));
}

std::optional<double> share_of(std::optional<double> part, std::optional<double> whole) {
  return part && whole >= 1 ? std::optional(*part / *whole) : std::nullopt;
}

uint32_t size_or_zero(std::optional<double> value) {
  return value > 0 && value <= UINT32_MAX ? static_cast<uint32_t>(*value) : 0;
}

}  // namespace warmroute
