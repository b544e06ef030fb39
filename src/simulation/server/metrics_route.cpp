// /metrics, under vLLM's names.

#include <string>

#include "lib/telemetry/metrics.h"
#include "simulation/server/handlers.h"

namespace warmroute::sim {
namespace {

struct Family {
  std::string_view name;
  std::string_view help;
  double (*read)(const ModelledEngine&);
};

template <uint64_t ModelCounters::* kCounter>
double count_of(const ModelledEngine& model) {
  return static_cast<double>(model.counters().*kCounter);
}

constexpr Family kFamilies[] = {
    {"vllm:num_requests_running", "Requests in the batch.",
     [](const ModelledEngine& model) { return static_cast<double>(model.running()); }},
    {"vllm:num_requests_waiting", "Requests not scheduled yet.",
     [](const ModelledEngine& model) { return static_cast<double>(model.waiting()); }},
    {"vllm:kv_cache_usage_perc", "The share of KV memory that running requests hold.",
     [](const ModelledEngine& model) { return model.kv_usage(); }},
    {"vllm:prefix_cache_queries_total", "Prompt tokens looked up in the prefix cache.",
     count_of<&ModelCounters::queried_tokens>},
    {"vllm:prefix_cache_hits_total", "Prompt tokens found in the prefix cache.",
     count_of<&ModelCounters::hit_tokens>},
    {"vllm:prompt_tokens_total", "Prompt tokens served.", count_of<&ModelCounters::prompt_tokens>},
    {"vllm:generation_tokens_total", "Tokens generated.",
     count_of<&ModelCounters::generated_tokens>},
    {"vllm:num_preemptions_total", "Requests put back for lack of memory.",
     count_of<&ModelCounters::preemptions>},
};

std::string metrics_page(const EngineState& engine) {
  const Label model{"model_name", engine.models.front().name};
  auto for_each_rank = [&](auto write) {
    for (size_t index = 0; index < engine.ranks.size(); ++index) {
      write(Label{"engine", std::to_string(index)}, engine.ranks[index]);
    }
  };

  MetricsWriter out;
  for (const Family& family : kFamilies) {
    family.name.ends_with("_total") ? out.counter(family.name, family.help)
                                    : out.gauge(family.name, family.help);
    for_each_rank([&](Label index, const Rank& rank) {
      out.sample({index, model}, family.read(rank.model()));
    });
  }
  out.counter("vllm:request_success_total", "Requests that have ended.");
  for_each_rank([&](Label index, const Rank& rank) {
    out.sample({index, {"finished_reason", "length"}, model},
               count_of<&ModelCounters::finished>(rank.model()));
    out.sample({index, {"finished_reason", "abort"}, model}, static_cast<double>(rank.aborted()));
  });
  out.gauge("vllm:engine_sleep_state", "1 for the state that the engine is in.");
  for_each_rank([&](Label index, const Rank&) {
    out.sample({index, model, {"sleep_state", "awake"}}, engine.asleep ? 0 : 1);
    out.sample({index, model, {"sleep_state", "weights_offloaded"}}, engine.asleep ? 1 : 0);
  });
  const EngineProfile& profile = engine.settings.profile;
  const std::string block_size = std::to_string(profile.block_tokens);
  const std::string blocks = std::to_string(profile.kv_capacity_tokens / profile.block_tokens);
  out.gauge("vllm:cache_config_info", "The size of the KV cache, in its labels.");
  for_each_rank([&](Label index, const Rank&) {
    out.sample({{"block_size", block_size},
                {"enable_prefix_caching", "True"},
                index,
                {"num_gpu_blocks", blocks}},
               1);
  });
  if (profile.adapter_slots > 0) {
    out.gauge("vllm:lora_requests_info", "The LoRA slots, in a label.");
    out.sample({{"max_lora", std::to_string(profile.adapter_slots)}}, 1);
    out.counter("sim_adapter_loads_total", "Adapters that were loaded into a slot.");
    for_each_rank([&](Label index, const Rank& rank) {
      out.sample({index}, count_of<&ModelCounters::adapter_loads>(rank.model()));
    });
  }
  return out.take();
}

}  // namespace

Answer show_metrics(Call& call) {
  const Freeze& freeze = call.engine.freeze;
  return http::Response{
      .body = freeze.covers(Freeze::Extent::core) ? freeze.metrics_page : metrics_page(call.engine),
      .content_type = "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace warmroute::sim
