#pragma once

#include <string>

#include "lib/base/clock.h"
#include "lib/flags/table.h"

namespace warmroute {

struct BatchSettings {
  bool enabled = false;
  std::string storage_class = "local_file";
  std::string storage_path = "/tmp/vllm_files";
  std::string processor = "local";
  size_t max_file_bytes = 200 << 20;
  size_t max_storage_bytes = size_t{10} << 30;
  Duration retention = std::chrono::days(30);  // zero: for ever
  size_t concurrency = 16;
};

void add_batches_options(flags::Table& table, BatchSettings& settings);

}  // namespace warmroute
