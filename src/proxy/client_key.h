#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warmroute {

struct RoutingTable;

// Whose key came with a request, and what it allows. It does not hold the key itself.
struct ClientKey {
  std::string name;  // keys of one name share their limits and files, as during a rotation
  bool admin = false;
  std::vector<std::string> models;  // names and globs; empty: all
  bool with_adapters = true;        // a base model stands for its adapters too
  double weight = 1;
  std::optional<int64_t> min_priority;  // the most urgent that it may ask for

  // 0 is no limit.
  double requests_per_minute = 0;
  double tokens_per_minute = 0;
  double tokens_per_day = 0;
  double max_concurrent = 0;

  // Whether `models` has this very name, or a glob that matches it.
  bool lists(std::string_view model) const;
  // For a name that clients use: a model's, an alias's or a route's.
  bool may_use(std::string_view asked, const RoutingTable& table) const;
};

// For work that goes on after its request. Gives null for a name that has no key now.
using KeyFinder = std::function<std::shared_ptr<const ClientKey>(std::string_view name)>;

}  // namespace warmroute
