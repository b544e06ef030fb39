#include "tokenizer/tokenizer_metrics.h"

#include "tokenizer/model_tokenizer.h"

namespace warmroute {

void write_tokenizer_metrics(const std::vector<std::shared_ptr<const ModelTokenizer>>& models,
                             size_t cache_bytes, MetricsWriter& out) {
  if (models.empty()) return;
  out.gauge("warmroute_tokenizer_source", "1 for where a model's token ids come from now.");
  for (const auto& model : models)
    out.sample({{"model", model->name()}, {"source", model->status().source}}, 1);

  out.counter("warmroute_tokenizer_load_failures_total", "Failed tries to load a tokenizer.");
  for (const auto& model : models)
    out.sample({{"model", model->name()}}, model->slot()->failures());

  out.counter("warmroute_tokenize_requests_total", "Prompts, by how they got their token ids.");
  for (const auto& model : models) {
    const TokenizeCounters& counters = model->counters();
    out.sample({{"model", model->name()}, {"outcome", "local"}}, counters.local);
    out.sample({{"model", model->name()}, {"outcome", "engine"}}, counters.from_engine);
    out.sample({{"model", model->name()}, {"outcome", "timed_out"}}, counters.timed_out);
    out.sample({{"model", model->name()}, {"outcome", "failed"}}, counters.failed);
    out.sample({{"model", model->name()}, {"outcome", "no_memory"}}, counters.no_memory);
  }

  out.counter("warmroute_tokenizer_checks_total", "Comparisons of our ids with the engine's.");
  for (const auto& model : models) {
    const TokenizeCounters& counters = model->counters();
    out.sample({{"model", model->name()}, {"result", "match"}}, counters.matches);
    out.sample({{"model", model->name()}, {"result", "mismatch"}}, counters.mismatches);
    out.sample({{"model", model->name()}, {"result", "inconclusive"}},
               counters.inconclusive_checks);
  }

  out.counter("warmroute_tokenized_bytes_total", "Text tokenized, less what earlier turns saved.");
  for (const auto& model : models)
    out.sample({{"model", model->name()}}, model->counters().new_bytes);

  out.histogram("warmroute_tokenize_seconds", "How long a request waited for its token ids.");
  for (const auto& model : models)
    out.sample({{"model", model->name()}}, model->counters().seconds);

  out.gauge("warmroute_tokenizer_cache_bytes", "Memory that holds earlier turns and their ids.")
      .sample({}, static_cast<double>(cache_bytes));
}

}  // namespace warmroute
