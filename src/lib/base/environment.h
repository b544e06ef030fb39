#pragma once

#include <cstdlib>
#include <string>

#include "lib/base/text.h"

namespace warmroute {

// Trimmed. One that is blank counts as not set.
inline std::string environment_variable(const std::string& name, std::string_view otherwise = {}) {
  const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): nothing sets one
  const std::string_view given = trim(value == nullptr ? "" : value);
  return std::string(given.empty() ? otherwise : given);
}

}  // namespace warmroute
