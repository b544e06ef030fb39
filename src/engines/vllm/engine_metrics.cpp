#include "engines/vllm/engine_metrics.h"

#include <algorithm>
#include <optional>

#include "lib/base/text.h"

namespace warmroute {
namespace {

// Far above any count, and far enough below infinity that sums stay finite.
constexpr double kLargestSample = 1e20;

struct Sample {
  std::string_view name;    // without "vllm:"
  std::string_view labels;  // between the braces
  std::string_view value;   // and perhaps a timestamp
};

// The samples of one metric, one per data-parallel rank.
struct Series {
  double sum = 0;
  uint32_t count = 0;

  double mean() const { return count == 0 ? 0 : sum / count; }
  // Some releases export a metric under both names.
  const Series& or_else(const Series& old_name) const { return count > 0 ? *this : old_name; }
};

struct Page {
  Series running, waiting, usage, old_usage, hits, old_hits, queries, old_queries, old_hit_rate;
  Series prompt_tokens, generated_tokens;
};

constexpr std::pair<std::string_view, Series Page::*> kSeries[] = {
    {"num_requests_running", &Page::running},
    {"num_requests_waiting", &Page::waiting},
    {"kv_cache_usage_perc", &Page::usage},
    {"gpu_cache_usage_perc", &Page::old_usage},
    {"prefix_cache_hits_total", &Page::hits},
    {"gpu_prefix_cache_hits_total", &Page::old_hits},
    {"prefix_cache_queries_total", &Page::queries},
    {"gpu_prefix_cache_queries_total", &Page::old_queries},
    {"gpu_prefix_cache_hit_rate", &Page::old_hit_rate},
    {"prompt_tokens_total", &Page::prompt_tokens},
    {"generation_tokens_total", &Page::generated_tokens},
};

std::optional<Sample> read_sample(std::string_view line) {
  constexpr std::string_view kPrefix = "vllm:";
  if (!line.starts_with(kPrefix)) return std::nullopt;
  line.remove_prefix(kPrefix.size());
  size_t name_end = std::find_if(line.begin(), line.end(),
                                 [](char c) { return c == '{' || c == ' ' || c == '\t'; }) -
                    line.begin();
  Sample sample{line.substr(0, name_end), "", line.substr(name_end)};
  if (size_t close = sample.value.rfind('}'); close != std::string_view::npos) {
    sample.labels = sample.value.substr(1, close - 1);
    sample.value.remove_prefix(close + 1);
  }
  return sample;
}

// 0 if the label is missing or not a count, as with num_gpu_blocks="None".
uint64_t counted_label(std::string_view labels, std::string_view name) {
  for (size_t open = labels.find('"'); open != std::string_view::npos; open = labels.find('"')) {
    size_t close = open + 1;
    while (close < labels.size() && labels[close] != '"') close += labels[close] == '\\' ? 2 : 1;
    if (close >= labels.size()) break;
    if (trim(labels.substr(0, labels.find('='))) == name) {
      int64_t count = parse_integer(labels.substr(open + 1, close - open - 1)).value_or(0);
      return count > 0 && count <= UINT32_MAX ? count : 0;
    }
    labels.remove_prefix(std::min(close + 2, labels.size()));
  }
  return 0;
}

void add_sample(const Sample& sample, Page& page, EngineReport& report) {
  if (sample.name == "cache_config_info") {
    report.block_tokens = static_cast<uint32_t>(counted_label(sample.labels, "block_size"));
    // Newer releases state the capacity, since blocks times their size is wrong for hybrid models.
    uint64_t stated = counted_label(sample.labels, "kv_cache_size_tokens");
    report.kv_capacity_tokens +=
        stated > 0 ? stated : report.block_tokens * counted_label(sample.labels, "num_gpu_blocks");
    return;
  }
  if (sample.name == "lora_requests_info") {
    report.adapter_slots = static_cast<uint32_t>(counted_label(sample.labels, "max_lora"));
    return;
  }
  for (const auto& [name, series] : kSeries) {
    if (name != sample.name) continue;
    std::string_view text = trim(sample.value);
    std::optional<double> value = parse_real(text.substr(0, text.find_first_of(" \t")));
    if (!value || *value < 0 || *value > kLargestSample) return;
    (page.*series).sum += *value;
    ++(page.*series).count;
  }
}

}  // namespace

EngineReport parse_engine_metrics(std::string_view page) {
  EngineReport report;
  Page found;
  while (!page.empty()) {
    std::string_view line = page.substr(0, page.find('\n'));
    page.remove_prefix(std::min(line.size() + 1, page.size()));
    if (std::optional<Sample> sample = read_sample(line)) add_sample(*sample, found, report);
  }
  report.running = found.running.sum;
  report.waiting = found.waiting.sum;
  if (found.prompt_tokens.count + found.generated_tokens.count > 0) {
    report.tokens = found.prompt_tokens.sum + found.generated_tokens.sum;
  }
  report.ranks = std::max<uint32_t>(1, found.running.count);
  report.kv_usage = found.usage.or_else(found.old_usage).mean();
  report.prefix_cache_hits = found.hits.or_else(found.old_hits).sum;
  report.prefix_cache_queries = found.queries.or_else(found.old_queries).sum;
  report.prefix_cache_hit_rate = found.old_hit_rate.count == 0 && report.prefix_cache_queries >= 1
                                     ? report.prefix_cache_hits / report.prefix_cache_queries
                                     : found.old_hit_rate.mean();
  return report;
}

}  // namespace warmroute
