#pragma once

#include <string>
#include <vector>

namespace warmroute {

struct AccessSettings {
  std::string certificate_path;
  std::string private_key_path;
  std::string keys_path;
  std::string usage_path;
  std::vector<std::string> cors_origins;
};

}  // namespace warmroute
