#pragma once

#include "placement/table.h"

namespace warmroute {

// Takes the candidates in turn, in the order of their URLs.
std::unique_ptr<Policy> make_round_robin(const PolicyContext& context, std::string_view model);

}  // namespace warmroute
