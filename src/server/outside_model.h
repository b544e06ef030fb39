#pragma once

#include <cstdint>
#include <string>

namespace warmroute {

// A model that no engine of the fleet serves.
struct OutsideModel {
  std::string id;
  std::string owner;
  int64_t created_unix_s = 0;
  std::string real_id;  // differs from `id` for an alias
};

}  // namespace warmroute
