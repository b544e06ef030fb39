#include "proxy/client_key.h"

#include <fnmatch.h>

#include <algorithm>

#include "proxy/routing_table.h"

namespace warmroute {

bool ClientKey::lists(std::string_view model) const {
  return models.empty() || std::ranges::any_of(models, [&](const std::string& pattern) {
           return pattern == model ||
                  (pattern.find_first_of("*?") != std::string::npos &&
                   fnmatch(pattern.c_str(), std::string(model).c_str(), FNM_NOESCAPE) == 0);
         });
}

bool ClientKey::may_use(std::string_view asked, const RoutingTable& table) const {
  if (lists(asked)) return true;
  const Route* route = table.route_of(asked);
  if (route == nullptr) return false;
  // The right to one of a route's targets is no right to the others.
  if (route->plan)
    return lists(route->plan->name) && (with_adapters || !route->plan->keeps_client_model);
  if (lists(route->target)) return true;
  const Target* target = table.find(route->target);
  if (!with_adapters || target == nullptr || target->model == nullptr) return false;
  const std::string& base = target->model->model.parent;
  return !base.empty() && lists(base);
}

}  // namespace warmroute
