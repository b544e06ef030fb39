#pragma once

#include <string>

#include "lib/flags/table.h"

namespace warmroute {

struct SentrySettings {
  std::string dsn;
  double traces_sample_rate = 0.1;
  double profile_sample_rate = 1.0;
};

void add_sentry_options(flags::Table& table, SentrySettings& settings);

}  // namespace warmroute
