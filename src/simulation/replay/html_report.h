#pragma once

#include <span>
#include <string>
#include <string_view>

#include "simulation/replay/summary.h"

namespace warmroute::replay {

// One page with the table and plots. It has no scripts and loads nothing.
std::string html_report(std::string_view title, const Trace& trace, const Scenario& scenario,
                        std::span<const PolicyRun> runs);

}  // namespace warmroute::replay
