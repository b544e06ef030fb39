#include "simulation/replay/learned_profile.h"

#include <fmt/core.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "placement/engine_timing.h"

namespace warmroute::replay {
namespace {

constexpr size_t kMaxPageBytes = size_t{256} << 20;
constexpr double kLongestSeconds = 1000;
constexpr double kMostKvTokens = 1e12;

Result<double> only_sample(std::string_view page, std::string_view name, double most) {
  std::vector<std::string_view> values;
  for (std::string_view line : split(page, '\n')) {
    line = trim(line);
    if (line.starts_with(name) && line.substr(name.size()).starts_with('{'))
      values.push_back(trim(line.substr(line.rfind('}') + 1)));
  }
  if (values.empty()) {
    return fail(
        fmt::format("it has no {}. Save /metrics, as UTF-8, from a router that has served "
                    "some hundreds of requests under auto",
                    name));
  }
  if (values.size() > 1) return fail("it describes several models. Keep only the lines of one");
  const std::optional<double> value = parse_real(values.front());
  if (!value || !(*value >= 0 && *value <= most))
    return fail(fmt::format("{} must be a number from 0 to {}", name, most));
  return *value;
}

}  // namespace

Result<> read_learned_profile(const std::string& path, EngineProfile& profile) {
  const Result<std::string> file = read_file(path, kMaxPageBytes);
  if (!file) return fail(file.error());
  std::string_view page = *file;
  page = without_byte_order_mark(page);
  EngineTiming timing;
  for (const TimingMetric& metric : kTimingMetrics) {
    const double most = metric.value == &EngineTiming::kv_tokens ? kMostKvTokens : kLongestSeconds;
    const Result<double> value = only_sample(page, metric.name, most);
    if (!value) return fail(fmt::format("{}: {}", path, value.error()));
    timing.*metric.value = *value;
  }
  profile.request_us = 1e6 * timing.request_s;
  profile.step_us = 1e6 * timing.step_s;
  profile.context_token_us = 1e6 * timing.context_token_s;
  profile.prefill_token_us = 1e6 * timing.prefill_token_s;
  profile.attention_pair_us = 1e6 * timing.prefill_pair_s;
  profile.decode_request_us = 0;  // the learnt rates include it
  if (timing.kv_tokens >= 1) profile.kv_capacity_tokens = static_cast<uint64_t>(timing.kv_tokens);
  return {};
}

}  // namespace warmroute::replay
