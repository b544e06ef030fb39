#pragma once

#include <span>
#include <string>
#include <vector>

#include "extensions/console/window.h"

// The rules for what the console shows in red. Each trouble is a few words for the page.
namespace warmroute::console {

using Troubles = std::vector<std::string>;

// Of a route or a tenant.
Troubles troubles_of(const Endings& lately);

struct EngineSigns {
  std::string peers;  // equal for engines that do the same work, and so should be as fast
  Endings lately;
  double waiting = 0;
};

// One entry for each engine.
std::vector<Troubles> troubles_of(std::span<const EngineSigns> engines);

}  // namespace warmroute::console
