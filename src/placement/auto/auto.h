#pragma once

#include "placement/table.h"

namespace warmroute {

// Takes the engine where a request is predicted to cost least, to itself and to others, and says
// when that engine will have room for it. See docs/auto.md.
std::unique_ptr<Policy> make_auto(const PolicyContext& context, std::string_view model);

}  // namespace warmroute
