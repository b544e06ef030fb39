#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/extension.h"

namespace warmroute {

// Lets pages from these origins, or from "*", call the router. Attach it before the keys: a
// browser sends its preflight without one, and must be able to read a 401.
std::unique_ptr<Extension> make_cors(std::vector<std::string> origins);

}  // namespace warmroute
