#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace warmroute {

// Whose key came with a request, and what it allows. It does not hold the key itself.
struct ClientKey {
  std::string name;  // keys of one name share their rates and files, as during a rotation
  bool admin = false;
  std::vector<std::string> models;  // empty: all
  double requests_per_minute = 0;   // 0: no limit
  double tokens_per_minute = 0;

  bool may_use(std::string_view model) const {
    return models.empty() || std::ranges::find(models, model) != models.end();
  }
};

// For work that goes on after its request. Gives null for a name that has no key now.
using KeyFinder = std::function<std::shared_ptr<const ClientKey>(std::string_view name)>;

}  // namespace warmroute
