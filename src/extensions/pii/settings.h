#pragma once

#include <string>
#include <vector>

#include "lib/base/clock.h"
#include "lib/flags/table.h"

namespace warmroute {

struct PiiSettings {
  std::string analyzer = "regex";
  std::vector<std::string> types = {"email", "phone", "ssn", "credit_card", "ip_address"};
  std::string presidio_url;
  std::string language = "en";
  double score_threshold = 0.5;
  Duration timeout = std::chrono::seconds(10);
  bool allows_on_error = false;
};

void add_pii_options(flags::Table& table, PiiSettings& settings);

}  // namespace warmroute
