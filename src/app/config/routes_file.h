#pragma once

#include "lib/config_file/document.h"
#include "lib/flags/value.h"
#include "proxy/route_plan.h"

namespace warmroute {

// Reads the value of the key `routes`, and gives it as JSON in one spelling.
Result<std::string, DocumentError> routes_as_json(const DocumentNode& routes);

// An option whose text is that value, as YAML or JSON.
flags::Value routes_value(RouteSettings& settings);

}  // namespace warmroute
