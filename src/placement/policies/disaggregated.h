#pragma once

#include "placement/table.h"

namespace warmroute {

std::unique_ptr<Policy> make_disaggregated_prefill(const PolicyContext& context,
                                                   std::string_view model);
std::unique_ptr<Policy> make_orchestrated_prefill(const PolicyContext& context,
                                                  std::string_view model);

}  // namespace warmroute
