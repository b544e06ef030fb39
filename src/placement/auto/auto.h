#pragma once

#include "placement/table.h"

namespace warmroute {

// Takes the engine where a request is predicted to cost least, to itself and to others, and holds
// the request at the router for as long as it would only wait there. See docs/auto.md.
std::unique_ptr<Policy> make_auto(const PolicyContext& context, std::string_view model);

}  // namespace warmroute
