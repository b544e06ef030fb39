#pragma once

#include <cstddef>
#include <cstdint>

#include "lib/flags/table.h"

namespace warmroute {

struct ResumeSettings {
  bool enabled = false;
  // Low, because a request that crashes engines takes one down with each attempt.
  uint32_t max_attempts = 3;
  size_t max_kept_bytes = 256 << 20;
};

void add_resume_options(flags::Table& table, ResumeSettings& settings);

}  // namespace warmroute
