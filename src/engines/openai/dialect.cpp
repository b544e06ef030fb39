#include "engines/openai/dialect.h"

#include "engines/metrics_page.h"
#include "engines/vllm/engine_metrics.h"

namespace warmroute {
namespace {

class OpenAiDialect final : public Dialect {
 public:
  std::string_view name() const override { return "openai"; }

  // Some servers have taken up vLLM's names.
  Task<Result<EngineReport>> read_report(EngineProbe probe) const override {
    co_return (co_await probe.get("/metrics")).map(parse_vllm_metrics);
  }
};

EngineReport parse_tensorrt_metrics(std::string_view text) {
  const MetricsPage page(text, "trtllm_");
  const uint32_t block_tokens = size_or_zero(page.mean("kv_cache_tokens_per_block"));
  return {
      .running = page.sum("num_requests_running"),
      .waiting = page.sum("num_requests_waiting"),
      .kv_usage = page.mean("kv_cache_utilization"),
      .block_tokens = block_tokens,
      .kv_capacity_tokens = uint64_t{block_tokens} * size_or_zero(page.sum("kv_cache_max_blocks"))};
}

class TensorRtDialect final : public Dialect {
 public:
  std::string_view name() const override { return "tensorrt-llm"; }
  std::string_view owner() const override { return "tensorrt_llm"; }

  // Its /metrics is a queue of statistics, which reading would take from their owner.
  Task<Result<EngineReport>> read_report(EngineProbe probe) const override {
    co_return (co_await probe.get("/prometheus/metrics")).map(parse_tensorrt_metrics);
  }
};

}  // namespace

const Dialect& openai_dialect() {
  static const OpenAiDialect kDialect;
  return kDialect;
}

const Dialect& tensorrt_llm_dialect() {
  static const TensorRtDialect kDialect;
  return kDialect;
}

}  // namespace warmroute
