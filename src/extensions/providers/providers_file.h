#pragma once

#include <string>
#include <vector>

#include "lib/base/result.h"
#include "proxy/provider.h"

namespace warmroute {

// Reads the file, and the keys from the environment. Blocks. Errors give the line, and never
// quote a key or a header's value.
Result<std::vector<Provider>> read_providers_file(const std::string& path);

}  // namespace warmroute
