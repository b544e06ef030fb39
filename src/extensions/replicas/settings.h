#pragma once

#include <string>

#include "lib/flags/table.h"

namespace warmroute {

struct ReplicaSettings {
  std::string state_url;  // may hold a password
  std::string state_prefix = "warmroute";
  std::string state_ca_path;
};

void add_replicas_options(flags::Table& table, ReplicaSettings& settings);

}  // namespace warmroute
