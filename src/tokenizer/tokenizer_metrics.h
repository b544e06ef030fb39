#pragma once

#include <memory>
#include <vector>

namespace warmroute {

class MetricsWriter;
class ModelTokenizer;

void write_tokenizer_metrics(const std::vector<std::shared_ptr<const ModelTokenizer>>& models,
                             size_t cache_bytes, MetricsWriter& out);

}  // namespace warmroute
