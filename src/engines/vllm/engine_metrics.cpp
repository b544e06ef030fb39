#include "engines/vllm/engine_metrics.h"

#include <algorithm>

#include "engines/metrics_page.h"

namespace warmroute {
namespace {

// Some releases export a metric under both names.
std::optional<double> either(std::optional<double> by_new_name, std::optional<double> by_old_name) {
  return by_new_name ? by_new_name : by_old_name;
}

void read_cache_size(const MetricsPage& page, EngineReport& report) {
  uint64_t stated = 0;
  for (const MetricSample& rank : page.named("cache_config_info")) {
    // A hybrid model's `block_size` is that of the group with the smallest blocks.
    const uint32_t smallest = rank.counted_label("block_size");
    const uint32_t of_attention = rank.counted_label("effective_attention_block_size");
    report.block_tokens = of_attention > 0 ? of_attention : smallest;
    stated += rank.counted_label("kv_cache_size_tokens");
    // Each rank's line has the blocks of all ranks.
    report.kv_capacity_tokens = uint64_t{smallest} * rank.counted_label("num_gpu_blocks");
  }
  // Newer releases state the capacity, since blocks times their size is wrong for hybrid models.
  if (stated > 0) report.kv_capacity_tokens = stated;
}

void read_ranks(const MetricsPage& page, EngineReport& report) {
  const std::vector<MetricSample> ranks = page.named("num_requests_running");
  if (ranks.empty()) return;
  auto number = [](const MetricSample& rank) { return rank.counted_label("engine"); };
  report.ranks = static_cast<uint32_t>(ranks.size());
  report.first_rank = number(std::ranges::min(ranks, {}, number));
}

}  // namespace

EngineReport parse_vllm_metrics(std::string_view text) {
  const MetricsPage page(text, "vllm:");
  EngineReport report{
      .running = page.sum("num_requests_running"),
      .waiting = page.sum("num_requests_waiting"),
      .kv_usage = either(page.mean("kv_cache_usage_perc"), page.mean("gpu_cache_usage_perc")),
      .prefix_cache_hit_rate = page.mean("gpu_prefix_cache_hit_rate"),
      .prefix_cache_hits =
          either(page.sum("prefix_cache_hits_total"), page.sum("gpu_prefix_cache_hits_total")),
      .prefix_cache_queries = either(page.sum("prefix_cache_queries_total"),
                                     page.sum("gpu_prefix_cache_queries_total"))};
  if (!report.prefix_cache_hit_rate && report.prefix_cache_queries) {
    report.prefix_cache_hit_rate =
        share_of(report.prefix_cache_hits, report.prefix_cache_queries).value_or(0);
  }
  for (const auto tokens : {page.sum("prompt_tokens_total"), page.sum("generation_tokens_total")}) {
    if (tokens) report.progress = report.progress.value_or(0) + *tokens;
  }
  for (const MetricSample& info : page.named("lora_requests_info"))
    report.adapter_slots = info.counted_label("max_lora");
  read_cache_size(page, report);
  read_ranks(page, report);
  return report;
}

}  // namespace warmroute
