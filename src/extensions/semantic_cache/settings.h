#pragma once

#include <cstddef>
#include <string>

#include "lib/base/clock.h"
#include "lib/flags/table.h"

namespace warmroute {

struct SemanticCacheLimits {
  size_t entries = 10000;
  size_t bytes = 256 << 20;
  Duration age = Duration::zero();  // no limit
};

struct SemanticCacheSettings {
  std::string model = "all-MiniLM-L6-v2";
  std::string folder = "semantic_cache";
  double threshold = 0.95;
  SemanticCacheLimits limits;
  size_t max_text_bytes = 512;
  Duration timeout = std::chrono::seconds(1);
  size_t threads = 2;
  std::string runtime;
};

void add_semantic_options(flags::Table& table, SemanticCacheSettings& settings);

}  // namespace warmroute
