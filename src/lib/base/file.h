#pragma once

#include <string>

#include "lib/base/result.h"

namespace warmroute {

// Blocks. The error names the path and the cause, which may be a size above `max_bytes`.
Result<std::string> read_file(const std::string& path, size_t max_bytes = 16 << 20);

// The text of an errno value.
std::string system_error_text(int number);

}  // namespace warmroute
