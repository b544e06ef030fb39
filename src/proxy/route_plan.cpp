#include "proxy/route_plan.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "protocol/conversation.h"

namespace warmroute {

const RouteTarget& RoutePlan::choose(uint32_t conversation) const {
  // Exponential with a rate of the target's weight, so that it is the least in proportion to that.
  auto draw = [conversation](const RouteTarget& target) {
    const uint64_t bits = stable_hash(target.name, conversation) >> 12;
    return target.weight > 0
               ? -std::log((static_cast<double>(bits) + 0.5) * 0x1p-52) / target.weight
               : std::numeric_limits<double>::infinity();
  };
  return *std::ranges::min_element(targets, {}, draw);
}

std::vector<const RouteTarget*> RoutePlan::alternatives_to(const RouteTarget& first) const {
  std::vector<const RouteTarget*> alternatives;
  auto add = [&](const RouteTarget& next) {
    auto is_same = [&](const RouteTarget* earlier) { return earlier->name == next.name; };
    if (next.weight > 0 && !is_same(&first) && std::ranges::none_of(alternatives, is_same)) {
      alternatives.push_back(&next);
    }
  };
  std::ranges::for_each(fallbacks, add);
  std::ranges::for_each(targets, add);
  return alternatives;
}

bool RoutePlan::leads_to(std::string_view model) const {
  return std::ranges::count(targets, model, &RouteTarget::model) > 0 ||
         std::ranges::count(fallbacks, model, &RouteTarget::model) > 0;
}

}  // namespace warmroute
