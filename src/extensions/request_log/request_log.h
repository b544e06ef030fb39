#pragma once

#include <memory>
#include <string>

#include "server/extension.h"

namespace warmroute {

// Appends a JSON line for each request to a file, or to standard output if `path` is "-".
Result<std::unique_ptr<Extension>> open_request_log(const std::string& path);
// Whether that would succeed. It creates nothing.
Result<> check_request_log(const std::string& path);

}  // namespace warmroute
