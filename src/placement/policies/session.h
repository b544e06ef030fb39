#pragma once

#include "placement/table.h"

namespace warmroute {

std::unique_ptr<Policy> make_session(const PolicyContext& context, std::string_view model);

}  // namespace warmroute
