#include "engines/sglang/reports.h"

#include <algorithm>
#include <set>

#include "cache_index/index.h"
#include "engines/metrics_page.h"

namespace warmroute::sglang {
namespace {

// Estimates by the token, which is SGLang's usual page, would take many times the memory.
constexpr uint32_t kLeastEstimatedBlockTokens = 16;

std::optional<uint16_t> port_in(JsonValue value, uint32_t rank = 0) {
  const uint64_t port = size_or_zero(value.number());
  return port > 0 && port + rank <= UINT16_MAX ? std::optional<uint16_t>(port + rank)
                                               : std::nullopt;
}

uint32_t rank_count(JsonValue size) {
  return std::clamp(size_or_zero(size.number()), 1U, kMaxRanks);
}

void read_role(JsonValue mode, EngineTraits& traits) {
  if (!mode) return;
  traits.role = Role::none;
  if (mode.equals("prefill")) traits.role = Role::prefill;
  if (mode.equals("decode")) traits.role = Role::decode;
  traits.can_split = traits.role != Role::none;
  traits.serves_whole_requests = !traits.can_split;
}

// Tensor- and pipeline-parallel ranks repeat the figures of their data-parallel rank, and each
// priority has a part of the total.
void erase_repeats(MetricsPage& page) {
  std::set<std::array<std::string_view, 3>> seen;
  page.erase_if([&](const MetricSample& sample) {
    if (!sample.label("priority").value_or("").empty()) return true;
    if (!sample.label("tp_rank")) return false;
    return !seen.insert({sample.name, sample.label("dp_rank").value_or(""),
                         sample.label("mode").value_or("")})
                .second;
  });
}

}  // namespace

void read_model_info(JsonValue info, EngineTraits& traits) {
  for (std::string_view key : {"model_path", "tokenizer_path"})
    traits.weights = info[key].string().value_or(traits.weights);
  read_role(info["disaggregation_mode"], traits);
}

void read_server_info(JsonValue info, std::string_view engine_host, EngineTraits& traits) {
  using enum EngineTraits::Priorities;
  auto is_on = [&](std::string_view flag) { return info[flag].boolean() == true; };
  read_role(info["disaggregation_mode"], traits);
  traits.priorities = is_on("schedule_low_priority_values_first") ? lowest_first : highest_first;
  if (!is_on("enable_priority_scheduling")) traits.priorities = ignored;
  traits.caches_prefixes = traits.role == Role::decode
                               ? is_on("disaggregation_decode_enable_radix_cache")
                               : !is_on("disable_radix_cache");
  traits.bootstrap_port = port_in(info["disaggregation_bootstrap_port"]).value_or(0);
  traits.ranks =
      std::min(rank_count(info["dp_size"]) * rank_count(info["attn_dp_size"]), kMaxRanks);

  const JsonValue events = info["kv_events"];
  traits.event_sources.clear();
  for (uint32_t rank = 0; rank < rank_count(events["dp_size"]); ++rank) {
    const auto port = port_in(events["endpoint_port_base"], rank);
    if (!port) return traits.event_sources.clear();
    traits.event_sources.push_back(
        {std::string(engine_host), *port, port_in(events["replay_endpoint_port_base"], rank)});
  }
}

EngineReport parse_metrics(std::string_view text) {
  MetricsPage page(text, "sglang:");
  // These are counted once, by the front end, and have no sample until a request has had one.
  const auto queries = page.sum("prompt_tokens_total");
  const auto hits = queries ? std::optional(page.sum("cached_tokens_total").value_or(0)) : queries;
  erase_repeats(page);
  const uint32_t page_tokens = size_or_zero(page.mean("page_size"));
  return {.running = page.sum("num_running_reqs"),
          .waiting = page.sum("num_queue_reqs"),
          .kv_usage = page.mean("token_usage"),
          .prefix_cache_hit_rate = share_of(hits, queries),
          .prefix_cache_hits = hits,
          .prefix_cache_queries = queries,
          // Its other counters rise only when a request ends.
          .progress = page.sum("realtime_tokens_total"),
          .ranks = std::max<uint32_t>(page.named("max_total_num_tokens").size(), 1),
          .block_tokens = page_tokens > 0 ? std::max(page_tokens, kLeastEstimatedBlockTokens) : 0,
          .kv_capacity_tokens = size_or_zero(page.sum("max_total_num_tokens")),
          .adapter_slots = size_or_zero(page.mean("lora_pool_slots_total"))};
}

bool read_loads(JsonValue reply, EngineReport& report) {
  const JsonValue loads = reply["loads"];
  auto sum = [&](std::string_view key) {
    std::optional<double> total;
    for (JsonValue rank : loads.elements()) {
      const auto value = rank[key].number();
      if (value >= 0 && value <= UINT32_MAX) total = total.value_or(0) + *value;
    }
    return total;
  };
  uint32_t ranks = 0;
  for ([[maybe_unused]] JsonValue rank : loads.elements()) ++ranks;
  if (ranks == 0) return false;
  report.ranks = ranks;
  report.running = sum("num_running_reqs");
  report.waiting = sum("num_waiting_reqs");
  report.kv_usage = share_of(sum("token_usage"), ranks);
  report.kv_capacity_tokens = size_or_zero(sum("max_total_num_tokens"));
  report.batch_slots = size_or_zero(sum("max_running_requests"));
  return true;
}

}  // namespace warmroute::sglang
